-- The trigger only counts a long run of successes, and leaves any task among them to the poller.
begin;
select no_plan();

select test.jobs();
insert into jobs (id) select generate_series(10, 200);
select mend.attach('jobs', 'jobs'), mend.set_breaker('jobs');
update jobs set status = 'failed' where id = 100;
cluster jobs using jobs_pkey;

update jobs set status = case when id > 150 and id % 5 = 0 then 'failed' else 'completed' end;
select is(
    (select sum(successes) from mend._call_count where counter_id > 0), 190::numeric, 'every success is counted'
);
select is((select state from mend.breakers), 'closed', 'between the failures, as the rows came');
select is(test.poll(), '{"closed_as_done": 1}', 'and the next poll closes the one that had a task');

select * from finish();
rollback;
