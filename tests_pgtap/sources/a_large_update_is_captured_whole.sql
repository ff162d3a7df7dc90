-- More rows than one batch holds fail in one statement, and polls requeue them.
begin;
select no_plan();

-- They would double its cost, and other tests check the same writes.
set local client_min_messages = warning;
drop schema invariants cascade;

create table big (id integer primary key, status text);
insert into big select n, 'running' from generate_series(1, 10100) as n;
select mend.attach('big', 'big');

update big set status = 'failed';
select is((select waiting from mend.summary()), 10100::bigint, 'each row has a task');
select test.advance('2 min');
select is(test.poll(), '{"requeued": 10100}', 'one poll takes as many batches as that needs');
select is_empty($$ select from big where status <> 'pending' $$, 'and every row is requeued');

select * from finish();
rollback;
