-- mend.exchange does what complete, fail and claim do, whether or not it takes its fast paths.
begin;
select no_plan();
set local track_functions = 'pl';

create function pg_temp.ids(variadic keys text[]) returns bigint[] language sql as $$
    select array(select test.id(k) from unnest(keys) as k);
$$;
create function pg_temp.tokens(variadic keys text[]) returns bigint[] language sql as $$
    select array(select test.token(test.id(k)) from unnest(keys) as k);
$$;
create function pg_temp.trace(message text) returns text language sql as $$
    select e'Traceback (most recent call last):\n  File "shop.py", line 7, in pay\nOSError: ' || message;
$$;

select test.queue('q'), mend.enqueue('q', key => k) from unnest('{a,b,c,d,e,f}'::text[]) as k;
select results_eq(
    $$ select key, attempt, token is not null, outcome from mend.exchange('q', 4) $$,
    $$ select k, 1, true, null from unnest('{a,b,c,d}'::text[]) as k $$, 'with nothing to report, it claims'
);
select results_eq(
    $$ select task_id, token is not null, outcome from mend.exchange(
        'q', 1, done_ids => pg_temp.ids('a', 'e'), done_tokens => pg_temp.tokens('a', 'a'), results => '{7,8}',
        failed_ids => pg_temp.ids('b', 'c'), failed_tokens => pg_temp.tokens('b', 'c'),
        messages => '{"no password=x",gone}', error_types => '{Oops,null}', tracebacks => '{"at token=abc",null}',
        codes => '{E1,null}', http_statuses => '{503,null}', retry_afters => '{"1 hour",null}',
        classes => '{null,permanent}', steps => '{pay,null}', failed_costs => '{2,null}') $$,
    $$ values (test.id('e'), false, 'lease_lost'), (test.id('c'), false, 'dead'), (test.id('e'), true, null) $$,
    'it gives news of a lost lease and of a task that is not retried, and then the next lease'
);
select is((test.task('a')).result, '7', 'a success keeps its result');
select results_eq(
    $$ select message, error_type, traceback, code, http_status, step, test.wait('b'), (test.task('b')).cost
    from mend.failures where task_id = test.id('b') $$,
    $$ values ('no password=***', 'Oops', 'at token=***', 'E1', 503, 'pay', interval '1 hour', 2::numeric) $$,
    'and a failure all that fail takes'
);
select is_empty(
    $$ select from mend.exchange('q', 0, done_ids => '{}', done_tokens => '{}', failed_ids => '{}') $$,
    'empty arrays mean none'
);

select throws_ok(format('select mend.exchange(%L, %s)', 'q', arguments), '22023', null, 'it refuses ' || arguments)
from unnest(array[
        $$ done_ids => '{1}' $$, $$ done_tokens => '{1}' $$,
        $$ done_ids => '{1}', done_tokens => '{1}', results => '{1,2}' $$,
        $$ done_ids => '{1}', done_tokens => '{1}', results => '{{1}}' $$, $$ messages => '{boom}' $$,
        $$ failed_ids => '{1}', failed_tokens => '{1}', codes => '{a,b}' $$, 'max_tasks => -1'
    ]) as arguments;
select throws_ok(
    $$ select mend.exchange('nowhere', done_ids => pg_temp.ids('d'), done_tokens => pg_temp.tokens('d')) $$,
    'MN002', null, 'and a queue that does not exist'
);

select test.queue('other'), mend.enqueue('other', key => 'o'), test.claim('other');
select mend.exchange('q', 0, done_ids => pg_temp.ids('o'), done_tokens => pg_temp.tokens('o'));
select is(test.state('o'), 'succeeded', 'it takes reports on the tasks of other queues');

-- Fails a task until it is dead, and returns what was written each time. All that is then rolled back.
create function pg_temp.life(setup text, message text, is_exchanged boolean) returns setof jsonb language plpgsql as $$
declare
    c mend.claimed;
begin
    perform test.queue('life'), mend.enqueue('life', org => 'acme');
    execute concat('select ', setup);
    for attempt in 1 .. 3 loop
        select * into c from mend.claim('life');
        exit when not found;
        if is_exchanged then
            perform mend.exchange(
                'life', 0, failed_ids => array[c.task_id], failed_tokens => array[c.token], messages => array[message],
                error_types => '{OSError}', tracebacks => array[pg_temp.trace(message)]);
        else
            delete from mend._error_cache;
            perform mend.fail(c.task_id, c.token, message, 'OSError', traceback => pg_temp.trace(message));
        end if;
        return query
        select to_jsonb(t) - '{task_id,queue_id,incident_id,probing}'::text[] from mend._task t where t.task_id = c.task_id
        union all
        (select to_jsonb(f) - 'task_id' from mend.failures f where f.task_id = c.task_id order by f.seq)
        union all
        select jsonb_agg(b.state order by b.org) from mend.breakers b;
        perform test.advance('2 hours');
    end loop;
    raise sqlstate 'UNDO0';
exception when sqlstate 'UNDO0' then
    return;
end;
$$;

create temporary table messages as
select unnest(array['HTTP 503 for /orders/%s', 'boom %s', 'HTTP 404 for /orders/%s', 'HTTP 401 %s', 'token=%s']) as m;
select count(mend._cached_error(format(m, 1000000 + n), 'OSError', null, null, pg_temp.trace(format(m, 1000000 + n))))
from messages, generate_series(1, 500) as n;

select pg_stat_get_xact_function_calls('mend._fail'::regproc) as before \gset
select count(*) from pg_temp.life(null, 'HTTP 503 for /orders/77', true);
select is(
    pg_stat_get_xact_function_calls('mend._fail'::regproc) - :before, 1::bigint,
    'of three failures with a familiar error, only the last takes the general path'
);
select
    is(
        array(select pg_temp.life(setup, format(m, 7654321), true)),
        array(select pg_temp.life(setup, format(m, 7654321), false)),
        format('exchange writes what fail does, with %s and the error %L', setup, m)
    )
from messages, unnest(array[
        'null', $$mend.set_rule('life', 'boom', 'permanent')$$, $$mend.set_breaker('life', failures => 3)$$,
        $$mend.set_policy('life', max_age => '3 hours')$$, $$mend.set_policy('life', org => 'acme', max_attempts => 2)$$
    ]) as setup;

select * from finish();
rollback;
