-- 25,000 rows fail in one statement, and polls put them back in bounded batches.
begin;
select no_plan();

create table big (id integer primary key, status text);
insert into big select n, 'running' from generate_series(1, 25000) as n;
select mend.attach('big', 'big');

update big set status = 'failed';
select is((select waiting from mend.summary()), 25000::bigint, 'each row has a task');
select is(test.poll('2 min'), '{"requeued": 10000}', 'a poll is bounded');
select is((select tasks from mend.poll(100000)), 15000::bigint, 'by max_tasks');
select is_empty($$ select from big where status <> 'pending' $$, 'and every row goes back');

select * from finish();
rollback;
