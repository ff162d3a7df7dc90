-- The calls for one task have a fast path with statements of their own. It must do what the general path does.
-- Each case takes a task through its life once by each path, and compares what every call returned and wrote.
-- python/tests/test_fast_paths.py shows that a fault in any of the fast functions fails this test.
begin;
select no_plan();
set local track_functions = 'pl';

-- The function that does a call's work on each path.
create temporary table paths (call text, fast regproc, general regproc);
insert into paths (call, fast, general) values
('enqueue', 'mend._insert_one', 'mend._insert_tasks'),
('claim', 'mend._lease_due', 'mend._lease'),
('fail', 'mend._record_one', 'mend._record'),
('complete', 'mend._complete_one', 'mend._succeed');

-- `sql` sets up the queue, and the worker runs `on_claim` first. Only the calls in `fast` can take their fast path.
create temporary table setups (name text, fast text[], sql text, on_claim text, key text);
insert into setups (name, fast, sql, on_claim, key) values
('a plain queue', '{enqueue,claim,fail,complete}', null, null, null),
('a breaker', '{enqueue,claim,fail,complete}', $$mend.set_breaker('q')$$, null, null),
('a breaker on a step', '{enqueue,claim,fail,complete}', $$mend.set_breaker('q', 'send')$$, null, null),
('a retry budget', '{enqueue,fail,complete}', $$mend.set_retry_budget('q')$$, null, null),
('a key', '{claim,fail,complete}', null, null, 'k'),
('a deadline', '{claim,fail,complete}', $$mend.create_queue('q', deadline => '9 days')$$, null, null),
('a saved step', '{enqueue,claim,fail,complete}', null, $$mend.checkpoint($1, $2, 'load', '1')$$, null),
('a begun step', '{enqueue,claim}', $$mend.set_breaker('q', 'send')$$, $$mend.begin_step($1, $2, 'send')$$, null);

-- A plain error is retried, involves no person and opens no breaker. Any other may leave the fast paths.
create temporary table errors (message text, arguments text, is_plain boolean);
insert into errors (message, arguments, is_plain) values
('boom', '', true),
('timed out', '', true),
('no', $$, error_type => 'Oops', code => 'E1', http_status => 503, retry_after => '2 min'$$, true),
('told so', $$, class => 'transient'$$, true),
('HTTP 502', $$, step => 'send'$$, true),
('HTTP 503', $$, step => 'send#2'$$, true),
('HTTP 429', $$, retry_after => '5 min'$$, false),
('HTTP 401', '', false),
('HTTP 404', '', false);

-- Ids come from sequences, which a rollback does not take back, so all that is kept is whether each is set.
create function pg_temp.without_ids(row_ jsonb) returns jsonb language sql as $$
    select jsonb_object_agg(key, case when is_id then to_jsonb(value not in ('null', '0')) else value end)
    from jsonb_each(row_), lateral (select key ~ '_id$' or key in ('token', 'probing', 'place')) k (is_id);
$$;

create function pg_temp.written() returns jsonb language sql as $$
    select jsonb_build_object(
        'tasks', array(
            select pg_temp.without_ids(to_jsonb(t)) from mend._task t
            where t.task_id in (select task_id from mend.tasks where queue = 'q') order by t.task_id),
        'failures', array(select pg_temp.without_ids(to_jsonb(f) - 'fingerprint') from mend._failure f order by f.seq),
        'keys', array(select pg_temp.without_ids(to_jsonb(k)) from mend._task_key k where k.key = 'k'),
        'counts', array(
            select jsonb_build_array(c.partition_key, c.successes, c.failures, c.retries) from mend._call_count c
            order by c.counter_id, c.bucket, c.partition_key),
        'breakers', array(select to_jsonb(b) from mend.breakers b order by b.name, b.org));
$$;

create function pg_temp.times_run(call text, out fast bigint, out general bigint) language sql as $$
    select
        coalesce(pg_stat_get_xact_function_calls(p.fast), 0), coalesce(pg_stat_get_xact_function_calls(p.general), 0)
    from paths p where p.call = times_run.call;
$$;

create type pg_temp.event as (call text, path text, result jsonb, written jsonb);

-- Enqueues a task, fails it twice and completes it, and then rolls all that back. It ends early if the task dies.
create function pg_temp.play(s setups, e errors, in_batches boolean) returns setof pg_temp.event
language plpgsql as $$
declare
    statements constant jsonb := case when in_batches then jsonb_build_object(
        'enqueue', $q$ select null from mend.enqueue_many('q', '{5}', nullif(array[$4], '{null}')) $q$,
        'fail', format('select to_jsonb(o) from mend.fail_many(array[$1], array[$2], array[$3] %s) o', e.arguments),
        'complete', $q$ select null from mend.complete_many(array[$1], array[$2], '{7}') $q$
    ) else jsonb_build_object(
        'enqueue', $q$ select null from mend.enqueue('q', '5', $4) $q$,
        'fail', format('select to_jsonb(o) from mend.fail($1, $2, $3 %s) o', e.arguments),
        'complete', $q$ select null from mend.complete($1, $2, '7') $q$
    ) end || jsonb_build_object('claim', $q$ select to_jsonb(c) from mend.claim('q', 1, 'w', '1 hour') c $q$);
    call text;
    result jsonb;
    lease mend.claimed;
    before record;
    after record;
begin
    perform mend.create_queue('q', org => 'acme', site => 'berlin');
    execute concat('select ', s.sql);
    -- There is no claim for batches. A limit that holds nothing back sends claims down the general path, and a
    -- pause, once there has been one, has each retry's wait worked out from the policy.
    if in_batches then
        perform mend.pause('q'), mend.resume('q'), mend.set_limit('q', 'unused', concurrency => 1);
    end if;
    -- Both paths then draw the same jitter.
    perform setseed(0.5);

    foreach call in array '{enqueue,claim,fail,claim,fail,claim,complete}'::text[] loop
        before := pg_temp.times_run(call);
        execute statements ->> call into result using lease.task_id, lease.token, e.message, s.key;
        after := pg_temp.times_run(call);
        -- A fast function that finds that the case is not its own leaves the work to the general one.
        return next row(
            call, case when after.general > before.general then 'general' when after.fast > before.fast then 'fast' end,
            pg_temp.without_ids(result), pg_temp.written())::pg_temp.event;

        exit when result ->> 'state' = 'dead';
        if call = 'claim' then
            lease := jsonb_populate_record(lease, result);
            execute concat('select ', s.on_claim) using lease.task_id, lease.token;
        end if;
        perform test.advance(case call when 'fail' then interval '3 hours' else '1 second' end);
    end loop;
    raise sqlstate 'UNDO0';
exception when sqlstate 'UNDO0' then
    return;
end;
$$;

create temporary table events as
select s.name as setup, s.fast, e.message, e.is_plain, w.in_batches, p.*
from setups as s
cross join errors as e
cross join (values (false), (true)) as w (in_batches)
cross join pg_temp.play(s, e, w.in_batches) with ordinality as p;

select
    results_eq(
        format(query, s.name, e.message, false), format(query, s.name, e.message, true),
        format('the paths agree, with %s and the error %L', s.name, e.message)
    )
from setups as s
cross join errors as e
cross join lateral (
    values (
        'select call, result, written from events where (setup, message, in_batches) = (%L, %L, %L) order by ordinality'
    )
) as q (query);

select
    is(
        array_agg(distinct path), array[case when call = any(fast) then 'fast' else 'general' end],
        format('the path of %s, with %s', call, setup)
    )
from events
where is_plain and not in_batches
group by setup, fast, call;

select is(array_agg(distinct path), '{general}', format('the path of %s in batches', call))
from events
where in_batches
group by call;

select is(
    (select count(*) from events where call = 'complete' and written #>> '{tasks,0,state}' = 'succeeded'),
    (select 2 * count(*) from setups cross join errors where errors.message <> 'HTTP 404'),
    'every task succeeded in the end, unless its error was permanent'
);

select * from finish();
rollback;
