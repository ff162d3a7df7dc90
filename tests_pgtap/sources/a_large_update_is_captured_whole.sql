-- More rows than one batch holds fail in one statement, and polls put them back.
begin;
select no_plan();

create table big (id integer primary key, status text);
insert into big select n, 'running' from generate_series(1, 10100) as n;
select mend.attach('big', 'big');

update big set status = 'failed';
select is((select waiting from mend.summary()), 10100::bigint, 'each row has a task');
select test.advance('2 min');
-- Raised, so that this poll is rolled back and the next has as much to do.
select throws_ok($$ do 'begin raise ''%'', test.poll(); end' $$, 'P0001', '{"requeued": 10000}', 'a poll is bounded');
select is((select tasks from mend.poll(100000)), 10100::bigint, 'by max_tasks');
select is_empty($$ select from big where status <> 'pending' $$, 'and every row goes back');

select * from finish();
rollback;
