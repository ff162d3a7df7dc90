-- Rows 1 and 2 failed before the watch, and row 2 was outside its queue then.
begin;
select no_plan();
set local client_min_messages = error;

create table jobs (
    id integer primary key, status text, error text, attempts integer, is_hidden boolean, updated_at timestamptz
);
create function test.write(change text) returns void
language plpgsql as $$
begin
    -- A block with a handler gives the rows a transaction id of their own.
    execute 'update jobs set updated_at = mend.now(), ' || change;
exception when others then
    raise;
end;
$$;
create view queued as select id from jobs where status = 'pending' order by id;
insert into jobs
select n, (array['failed', 'failed', 'running', 'running'])[n], 'HTTP 503', 1, n = 2, mend.now() - interval '1 day'
from generate_series(1, 4) as n;
select mend.watch(
    'jobs', 'jobs', failed_when => $$status = 'failed'$$, done_when => $$status = 'done'$$,
    only_when => 'not is_hidden', error_from => 'error', retry_set => $$status = 'pending'$$
);

select test.write('is_hidden = false'), test.poll('1 min'), test.poll('5 min');
select is_empty('table queued', 'an old failure that enters the queue stays old');

select test.write($$ status = 'failed' where id = 3 $$), test.poll('1 s');
select test.write('is_hidden = true where id = 3'), test.poll('1 s');
select test.write('is_hidden = false where id = 3'), test.poll('1 s'), test.poll('5 min');
select results_eq('table queued', 'values (3)', 'a new one that leaves and returns is still retried');

select test.write($$ status = 'archived' where id = 1 $$), test.poll('1 min');
select test.write($$ status = 'failed' where id = 1 $$), test.poll('1 min'), test.poll('5 min');
select is((select reason from mend.dead_letters where key = '1'), 'uncertain', 'one that was set aside is not');

select test.write($$ status = 'FAILED' where id in (2, 4) $$), test.poll('1 min');
select mend.watch('jobs', 'jobs', failed_when => $$status = 'FAILED'$$), test.poll('1 min'), test.poll('5 min');
select results_eq('table queued', 'values (3)', 'a new word for failure requeues nothing');
select is(test.state('4'), 'dead', 'and a person hears of a failure that the former watch missed');

select mend.detach('jobs');
select mend.watch(
    'timed', 'jobs', failed_when => $$status = 'FAILED'$$, done_when => $$status = 'done'$$,
    failed_since => 'updated_at', error_from => 'error', retry_set => $$status = 'pending'$$
);
select test.advance('1 hour'), test.write('is_hidden = null'), test.poll('1 min'), test.poll('5 min');
select is_empty($$ select from mend.tasks where queue = 'timed' $$, 'an edit that moves updated_at is no failure');
select test.write('attempts = 2 where id = 4'), test.poll('1 min'), test.poll('5 min');
select results_eq('table queued', 'values (3), (4)', 'but another attempt is');

select * from finish();
rollback;
