begin;
select no_plan();
set local statement_timeout = '10 min';

create table jobs (id integer primary key, status text);
select mend.watch(
    'jobs', 'jobs', failed_when => $$status = 'failed'$$, done_when => $$status = 'completed'$$,
    retry_set => $$status = 'pending'$$
);
select test.poll();

-- As a poll does when statement_timeout has cut a read off.
select mend._divide_read('jobs');
select is((select buckets_at_once::integer from mend._read_state), 64, 'the read is divided');
insert into jobs select generate_series(1, 300), 'failed';
select is(test.poll() -> 'failures_seen', '300', 'its parts find every failure once');
select is(test.poll('5 min') -> 'requeued', '300', 'and each is requeued');

update mend._read_state set buckets_at_once = 64;
update jobs set status = case when id <= 200 then 'completed' else 'failed' end;
select is(
    test.poll(), '{"closed_as_done": 200, "failures_seen": 100}', 'the parts also find what became of every row'
);

select * from finish();
rollback;
