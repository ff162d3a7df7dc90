-- After a pause, a slow start, a ceiling from Retry-After and a retry budget each go on at the pace that they had.
begin;
select no_plan();

create function pg_temp.pause(queue text) returns void
language sql as $$
    select mend.pause(queue);
    select test.poll('1 min') from generate_series(1, 30);
    select mend.resume(queue);
$$;

create function pg_temp.succeed(queue text, tasks integer default 1000) returns integer
language sql as $$
    select count(mend.complete(task_id, token))::integer from mend.claim(queue, tasks);
$$;

select test.queue('slow'), mend.set_breaker('slow');
select count(mend.enqueue('slow')) from generate_series(1, 100);
select mend.fail(task_id, token, 'HTTP 503') from mend.claim('slow', 5);
select test.advance('1 min'), pg_temp.succeed('slow'), pg_temp.succeed('slow'), pg_temp.pause('slow');
select is(pg_temp.succeed('slow'), 4, 'a slow start has only what it had earned');

select test.queue('told'), mend.set_breaker('told');
select count(mend.enqueue('told')) from generate_series(1, 200);
select pg_temp.succeed('told', 20);
select mend.fail(task_id, token, 'HTTP 429', retry_after => '1 min') from mend.claim('told');
select pg_temp.pause('told');
select is(
    (select sum(pg_temp.succeed('told')) from generate_series(1, 8)), 24::bigint,
    'a provider that took 20 gets 20 in the first cycle, and then a probe for each claim'
);

select test.queue('budget', '1 s'), mend.set_retry_budget('budget', ratio => 0, min_per_minute => 3);
select count(mend.report_failure('budget', n::text, 'HTTP 503')) from generate_series(1, 50) as n;
select pg_temp.pause('budget');
select is(pg_temp.succeed('budget') + pg_temp.succeed('budget'), 3, 'a retry budget allows one minute''s retries');

select * from finish();
rollback;
