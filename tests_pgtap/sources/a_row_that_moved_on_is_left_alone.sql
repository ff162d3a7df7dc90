-- Only a row that still has a failed status, and not for too long, is requeued.
begin;
select no_plan();

select test.jobs();
update jobs set status = 'failed' where id = 9;
select mend.attach('jobs', 'jobs', capture => false);
update jobs set status = 'failed' where id < 6;
select is_empty('select from mend.tasks', 'without capture the application reports for itself');
select mend.report_failure('jobs', id::text, 'boom') from jobs where id < 6;

update jobs set status = (array['running', 'completed', 'cancelled'])[id] where id < 4;
delete from jobs where id = 4;
select is(
    test.poll('2 min'),
    '{"requeued": 1, "awaiting_outcome": 1, "closed_as_done": 1, "closed_as_cancelled": 1, "closed_as_deleted": 1}',
    'the poll checks each'
);
select is(
    array(select status from jobs where id < 6 order by id), '{running,completed,cancelled,pending}',
    'one goes back'
);
select is(
    array(select state from mend.tasks order by key), '{running,succeeded,cancelled,cancelled,running}',
    'each task follows its row'
);
select is(test.status(9), 'failed', 'a row that failed before attach is not revived');

update jobs set status = 'running' where id = 5;
select test.poll('2 days');
select is(test.state('5'), 'running', 'a row that was requeued has no lease to lose');
update jobs set status = 'completed' where id = 1;
select test.poll('1 day');
select is(test.state('1'), 'succeeded', 'at max_age, one that has finished quietly closes');
select results_eq(
    $$ select test.state('5'), test.status(5) $$,
    $$ values ('dead', 'running') $$, 'and a silent one is a dead letter, untouched'
);

update jobs set status = 'failed' where id = 6;
select mend.report_failure('jobs', '6', 'boom'), test.poll('21 days');
select is(test.status(6) || test.state('6'), 'faileddead', 'a poller switched on after three weeks revives nothing');

select mend.attach('jobs', 'jobs', backfill => true);
select is(test.status(9) || test.state('9'), 'faileddead', 'backfill adopts old failures as dead letters');
select mend.resolve(array[test.id('9')]), mend.attach('jobs', 'jobs', backfill => true);
select is(test.state('9'), 'resolved', 'but not again once a person has dealt with them');

select * from finish();
rollback;
