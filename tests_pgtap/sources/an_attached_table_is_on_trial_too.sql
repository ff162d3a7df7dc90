begin;
select no_plan();

select test.jobs();
select mend.attach(
    'jobs', 'jobs', error_column => 'error', touch_columns => '{updated_at}', clear_columns => '{locked_by,error}'
);
update jobs set status = 'FAILED', error = 'timed out', locked_by = 'w1' where id <= 4;
create table before as select * from jobs;
select is(test.poll('3 min'), '{"requeued": 4}', 'rows are requeued on trial');

select mend.cancel(test.id('3')), mend.cancel(test.id('4'));
select mend.set_retention('jobs', closed_tasks => '1 min');
select mend.pause('jobs');
select test.poll('1 hour'), test.poll('1 min');
select is(test.id('3'), null, 'a task that a person closed is pruned');
select is((select count(*) from mend._trial_row), 2::bigint, 'and its row leaves the trial');
select ok('stalled' = any(test.alerts()), 'the others are reported');

select test.poll('35 hours'), test.poll('1 min'), test.poll('2 hours');
select set_eq('select * from jobs where id < 3', 'select * from before where id < 3', 'and set back, even in a pause');
select is(test.status(3), 'pending', 'but for the row that a person took over');
select results_eq(
    $$ select key, reason, (test.task(key)).failures from mend.dead_letters where queue = 'jobs' order by key $$,
    $$ values ('1', 'not_taken', 2), ('2', 'not_taken', 2) $$, 'the trigger does not take that for a failure'
);
select is_empty('select from mend._trial_row', 'nothing is left on trial');

select mend.resume('jobs'), mend.redrive(queue => 'jobs');
select is(test.poll() -> 'requeued', '2', 'a redrive tries again');
select mend.detach('jobs');
select is_empty('select from mend._trial_row', 'detach leaves nothing on trial either');

select mend.attach('jobs', 'jobs');
update jobs set status = 'failed' where id = 5;
select test.poll('3 min');
select isnt_empty('select from mend._trial_row', 'a table that is attached again is still on trial');
select mend.detach('jobs'), mend.drop_queue('jobs', force => true);
select is_empty('select from mend._trial_row', 'until its queue goes');

select * from finish();
rollback;
