-- The public functions that set and show retry policies. Each row of mend._policy holds only the fields that were set
-- for one step, class, org and site of a queue, and null for the rest. mend._policy_for in effective_policy.sql
-- combines the rows into the policy that a failure gets.

create or replace function mend.set_policy(
    queue text,
    step text default null,
    class text default null,
    org text default null,
    site text default null,
    max_attempts integer default null,
    backoff text default null,
    delay interval default null,
    factor double precision default null,
    max_delay interval default null,
    jitter double precision default null,
    max_age interval default null,
    spends_attempt boolean default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    p mend.policy;
    schedule interval;
begin
    perform
        mend._require(max_attempts >= 1, 'max_attempts', max_attempts, 'at least 1'),
        mend._require(factor between 1 and 1000, 'factor', factor, 'from 1 to 1000'),
        mend._require(jitter between 0 and 1, 'jitter', jitter, 'from 0 to 1');

    perform mend._set(
        'set_policy', 'mend._policy', q, scope,
        jsonb_build_object('step', mend._name(step, 'step'), 'class', mend._class(q, scope, class)),
        jsonb_build_object(
            'max_attempts', max_attempts,
            'backoff', mend._word(backoff, 'backoff', '{exponential,linear,fixed}'),
            'delay', mend._duration(delay, 'delay'),
            'factor', factor::numeric,
            'max_delay', mend._duration(max_delay, 'max_delay'),
            'jitter', jitter::numeric,
            'max_age', mend._duration(max_age, 'max_age', '1 ms'),
            'spends_attempt', spends_attempt
        ),
        reset, reason);

    p := mend.get_policy(queue, step, class, org, site);
    if p.delay > p.max_delay then
        raise warning 'delay % is longer than max_delay %, so every wait is max_delay', p.delay, p.max_delay
            using hint = 'Raise max_delay.';
    end if;
    select sum(s.max_delay) into schedule from mend.preview_policy(queue, step, class, org, site) s;
    if schedule > p.max_age then
        raise warning 'the waits of queue % add up to % or more, past max_age %',
            quote_literal(queue), schedule, p.max_age
            using hint = 'Tasks will become dead letters before their last attempt. Raise max_age, or wait less.';
    end if;
end;
$$;

comment on function mend.set_policy is
'Sets retry fields for a queue, or for a step, class, org or site of it. Field by field the most specific '
'wins, in that order. The defaults are 3 attempts, `exponential` (or `linear`, `fixed`), delay 2 minutes, '
'factor 2, max_delay 1 hour, jitter 0.1 and max_age 3 days. Warns if the waits cannot fit in `max_age`. '
'Role: admin.';

create or replace function mend.unset_policy(
    queue text,
    step text default null,
    class text default null,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return mend._unset('unset_policy', 'mend._policy', q, scope,
        jsonb_build_object('step', step, 'class', mend._fold(class)), reason);
end;
$$;

comment on function mend.unset_policy is
'Removes what `set_policy` set for exactly this step, class, org and site. Role: admin.';

create or replace function mend.get_policy(
    queue text,
    step text default null,
    class text default null,
    org text default null,
    site text default null
) returns mend.policy
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'viewer', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return mend._policy_for(q, step, mend._class(q, scope, class), scope.org, scope.site);
end;
$$;

comment on function mend.get_policy is 'The policy in effect. Role: viewer.';

create or replace function mend.preview_policy(
    queue text,
    step text default null,
    class text default null,
    org text default null,
    site text default null
) returns table (attempt integer, min_delay interval, max_delay interval)
language plpgsql as $$
declare
    p constant mend.policy := mend.get_policy(queue, step, class, org, site);
begin
    return query
    select n, mend._wait(p, n) * (1 - p.jitter), mend._wait(p, n)
    from pg_catalog.generate_series(1, least(p.max_attempts - 1, 10000)) n;
end;
$$;

comment on function mend.preview_policy is
'The range of the wait after each failed attempt that has a retry, up to 10,000 rows. Role: viewer.';
