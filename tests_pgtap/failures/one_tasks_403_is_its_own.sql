begin;
select plan(15);

select test.queue('mail', max_attempts => 3);
select mend.set_breaker('mail');

create function pg_temp.try(key text, message text default null, org text default null, class text default null)
returns integer language plpgsql as $$
begin
    perform mend.enqueue('mail', '{}', key => key, org => org), test.claim('mail');
    if message is null then
        perform test.complete(key);
        return null;
    end if;
    return (test.fail(key, message, class)).attempt;
end;
$$;

select pg_temp.try('good 1');
select is(pg_temp.try('bad', 'HTTP 403'), 1, 'beside a success, a 403 spends an attempt');
select is(test.alerts(), '{}', 'and pages nobody');
select count(pg_temp.try('good ' || n) is null), count(pg_temp.try('bad ' || n, 'HTTP 403'))
from generate_series(2, 12) as n;
select is(test.alerts(), '{}', 'nor do many, with successes between');

select test.advance('1 hour');
select count(test.fail(k, 'HTTP 403')) from unnest(test.claim('mail')) as k;
select is(test.alerts(), '{}', 'nor their retries, one after another in a quiet queue');
select test.advance('1 hour');
select count(test.fail(k, 'HTTP 403')) from unnest(test.claim('mail')) as k;
select is(
    (select count(*) from mend.dead_letters), 12::bigint, 'they end as dead letters, and never opened the circuit'
);
select is(test.alerts(), '{incident}', 'in one incident');

select mend.unset_breaker('mail');
select is(pg_temp.try('cold', 'HTTP 401'), 0, 'with no success of late, the first is believed');
select pg_temp.try('good again');
select is(pg_temp.try('stranger', 'HTTP 401', 'acme'), 0, 'another org''s success is no evidence');
select is(pg_temp.try('told', 'no', class => 'auth'), 0, 'the caller is believed at once');
select mend.set_rule('mail', 'ours', 'quota', pattern => 'no stamps');
select is(pg_temp.try('ruled', 'no stamps'), 0, 'and so is the queue''s rule');

select is(
    array(select pg_temp.try('expired ' || n, 'token expired') from generate_series(1, 6) as n), '{1,1,1,1,0,0}',
    'five in a row show that the fault is shared'
);
select test.advance('1 hour');
select count(test.claim('mail'));
select is((test.fail('expired 1', 'token expired')).attempt, 1, 'and then the first of them needs help too');

select test.queue('tokens');
select mend.set_recovery('mail', 'tokens', class => 'auth');
select pg_temp.try('good at last');
select is(pg_temp.try('refresh', 'HTTP 401'), 1, 'a task that is alone');
select is(test.state('refresh'), 'recovering', 'still gets its class''s recovery at once');

select test.stories(20);
select mend.start_run('stories');
select test.items(10);
select test.complete('1'), test.fail('2', 'HTTP 403');
select is(cardinality(test.items(10)), 10, 'one row does not stop a run');

select * from finish();
rollback;
