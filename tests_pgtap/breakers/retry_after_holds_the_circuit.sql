-- One Retry-After holds everything behind a breaker, and tasks with the same Retry-After come back spread out.
begin;
select no_plan();

select test.queue('q'), mend.set_breaker('q');
select count(mend.enqueue('q', key => n::text)) from generate_series(1, 20) as n;
select is(
    (select (mend.fail(task_id, token, 'HTTP 429', retry_after => '20 s')).attempt from mend.claim('q')), 0,
    'a refusal spends no attempt'
);
select test.advance('19 s');
select is(test.claim('q'), '{}', 'one holds tasks that were never refused');
select is(test.alerts(), '{}', 'and alerts nobody');
select test.advance('1 s');
select is(cardinality(test.claim('q')), 1, 'when the time is up they do not rush out');

select mend.create_queue('crowd');
select count(mend.enqueue('crowd')) from generate_series(1, 200);
select count(mend.fail(task_id, token, 'HTTP 429', retry_after => '10 min')) from mend.claim('crowd', 200);
select test.advance('599 s');
select is(test.claim('crowd'), '{}', 'of 200 with the same Retry-After, none comes back early');
create function pg_temp.next_second() returns bigint language sql as $$
    select test.advance('1 s');
    select count(*) from mend.claim('crowd', 200);
$$;
create table arrivals as select pg_temp.next_second() as tasks from generate_series(1, 61);
select is((select sum(tasks) from arrivals), 200::numeric, 'all are back a tenth later');
select cmp_ok((select max(tasks) from arrivals), '<', 30::bigint, 'a few each second');

select * from finish();
rollback;
