begin;
select no_plan();
set local client_min_messages = error;
set local track_functions = 'pl';

create table jobs (id integer primary key, status text);
select mend.attach('jobs', 'jobs'), mend.set_policy('jobs', delay => '1 minute');
insert into jobs values (0, 'failed');
select test.poll(), test.poll('5 min');
insert into jobs select generate_series(1, 10001), 'failed';
select test.poll();

select coalesce(pg_stat_get_xact_function_calls('mend._trial_rows'::regproc), 0) as before \gset
select is(test.poll('5 min') -> 'requeued', '10001', 'more rows than one batch holds join a row that is on trial');
select is(
    pg_stat_get_xact_function_calls('mend._trial_rows'::regproc) - :before, 1::bigint,
    'and the poll reviews the trial once'
);
select cmp_ok(
    test.rows_read($$ select mend._save_trial('jobs', false) $$), '<', 100::bigint,
    'a review does not look up the task of every row'
);

create table few (id integer primary key, status text);
select mend.detach('jobs'), mend.attach('few', 'few'), mend.set_retention('few', closed_tasks => '1 second');
insert into few values (1, 'failed');
select test.poll(), test.poll('5 min');
select mend.cancel(task_id) from mend.tasks where queue = 'few';
select test.poll('2 hours');
select is_empty($$ select from mend.tasks where queue = 'few' $$, 'a task is pruned before any review sees it closed');
select is_empty('select from mend._trial_row', 'its row leaves the trial');
insert into few values (2, 'failed');
select test.poll();
select is(test.poll('5 min') -> 'requeued', '1', 'and holds no other row back');

select * from finish();
rollback;
