-- A wrong column or status is refused at once, not found by the poller.
begin;
select no_plan();

select test.jobs();
alter table jobs add check (status in ('running', 'pending', 'failed', 'completed'));
create type mood as enum ('pending', 'failed', 'done');
create table moods (id integer, status mood, short varchar(6), n integer not null);

select throws_ok(format('select mend.attach(%L, %s)', 'q', arguments), '22023', message, message)
from (
    values
    ($$'jobs', key_column => 'job_id'$$, $$bad key_column: 'job_id'$$),
    ($$'jobs', status_column => 'state'$$, $$bad status_column: 'state'$$),
    ($$'jobs', error_column => 'err'$$, $$bad error_column: 'err'$$),
    ($$'jobs', retry_status => 'queued'$$, $$bad retry_status: 'queued'$$),
    ($$'jobs', retry_status => 'failed'$$, $$bad status: 'failed'$$),
    ($$'jobs', touch_columns => '{title}'$$, $$bad touch_columns: 'title'$$),
    ($$'jobs', clear_columns => '{id}'$$, $$bad column: 'id'$$),
    ($$'moods'$$, $$bad done_status: 'completed'$$),
    ($$'moods', status_column => 'short'$$, $$bad retry_status: 'pending'$$),
    ($$'moods', status_column => 'n'$$, $$bad failed_status: 'failed'$$),
    ($$'moods', done_status => 'done', clear_columns => '{n}'$$, $$bad clear_columns: 'n'$$),
    ($$'mend._task'$$, $$bad source: 'mend._task'$$)
) as bad (arguments, message);

select mend.attach('jobs', 'jobs', error_column => 'error'), mend.attach('jobs', 'jobs', title_column => 'title');
update jobs set status = 'failed', error = 'E', title = 'T' where id = 1;
select results_eq(
    'select title, message, attempt from mend.dashboard',
    $$ values ('T', 'E', 1) $$, 'attaching again keeps what it had'
);
select mend.attach('jobs', 'jobs', reset => '{error_column}');
select is((select fields ? 'error_column' from mend.settings where kind = 'source'), false, 'unless that is reset');

select throws_ok($$ select mend.attach('twice', 'jobs') $$, 'MN003', null, 'a table has one queue');
select throws_ok($$ select mend.claim('jobs') $$, 'MN003', null, 'whose retries cannot be claimed');
select throws_ok($$ select mend.enqueue('jobs') $$, 'MN003', null, 'or enqueued');
select throws_ok($$ select mend.drop_queue('jobs') $$, 'MN003', null, 'and which is not dropped while attached');
select mend.create_queue('busy'), mend.enqueue('busy');
select throws_ok(
    $$ select mend.attach('busy', 'moods', done_status => 'done') $$, 'MN003', null, 'a queue has one kind'
);

select mend.detach('jobs'), mend.detach('jobs');
select is_empty($$ select from pg_trigger where tgrelid = 'jobs'::regclass $$, 'detach removes the triggers');
select mend.attach('jobs', 'jobs');
select is(test.poll('2 min'), '{"requeued": 1}', 'and keeps the tasks for the next attach');

select * from finish();
rollback;
