-- Retry budgets, which keep a minute's retries to a share of that minute's successes. A budget is a gate that applies
-- only to tasks that have failed before, so first tries go ahead of them. Its successes and retries are counted in
-- mend._call_count. gates.sql asks mend._retry_capacity how many may start, and then counts them with
-- mend._count_retries. A budget is not exact, since a claim cannot see the retries of claims that have yet to commit.

create or replace function mend.set_retry_budget(
    queue text,
    ratio double precision default null,
    min_per_minute integer default null,
    org text default null,
    site text default null,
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
begin
    perform
        mend._require(ratio between 0 and 1000, 'ratio', ratio, 'from 0 to 1000'),
        mend._require(min_per_minute >= 0, 'min_per_minute', min_per_minute, 'at least 0');
    perform mend._set('set_retry_budget', 'mend._retry_budget', q, scope, '{}',
        jsonb_build_object('ratio', ratio::numeric, 'min_per_minute', min_per_minute), reset, reason);
end;
$$;

comment on function mend.set_retry_budget is
'Limits the retries in any minute to `ratio` (0.2) of that minute''s successes, plus `min_per_minute` '
'(10). The rest wait, and first tries go ahead of them. Role: admin.';

create or replace function mend.unset_retry_budget(
    queue text,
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
    counter constant bigint := (
        select b.counter_id from mend._retry_budget b
        where b.queue_id = q.queue_id and b.scope = mend._scope_key(scope.org, scope.site));
    was_set constant boolean := mend._unset('unset_retry_budget', 'mend._retry_budget', q, scope, '{}', reason);
begin
    perform mend._drop_counts(array[counter]);
    return was_set;
end;
$$;

comment on function mend.unset_retry_budget is
'Removes the retry budget of exactly this org and site. Role: admin.';

-- How many retries a budget allows now, for a claim that wants `wanted` and will count those that it starts.
create or replace function mend._retry_capacity(budget mend._retry_budget, wanted integer) returns bigint
language plpgsql as $$
declare
    capacity bigint := mend._retries_left(budget);
begin
    -- With plenty left no lock is needed. Near the end only one claim at a time may go on, or several would each take
    -- the last retries.
    if capacity between 1 and wanted * 64 then
        perform from mend._retry_budget b
        where b.queue_id = budget.queue_id and b.scope = budget.scope
        for no key update skip locked;
        if not found then
            return 0::bigint;
        end if;
        -- This write makes a concurrent claim under REPEATABLE READ fail, instead of trusting an old count.
        update mend._retry_budget b set generation = b.generation + 1
        where b.queue_id = budget.queue_id and b.scope = budget.scope;
        capacity := mend._retries_left(budget);
    end if;
    return greatest(capacity, 0);
end;
$$;

-- How many more retries a budget allows in the minute up to now. It is negative if the budget is overspent.
create or replace function mend._retries_left(budget mend._retry_budget) returns bigint
language plpgsql as $$
declare
    since constant timestamptz := mend.now() - interval '1 minute';
begin
    return budget.min_per_minute + (
        select floor(coalesce(sum(t.successes) * budget.ratio - sum(t.retries), 0))::bigint
        from mend._call_count t
        where t.counter_id = budget.counter_id and t.partition_key = '' and t.bucket > since
    );
end;
$$;

-- Adds `n` started retries to this backend's current bucket.
create or replace function mend._count_retries(budget mend._retry_budget, n integer) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    loop
        update mend._call_count t
        set retries = t.retries + n
        where (t.counter_id, t.partition_key, t.bucket, t.backend)
            = (budget.counter_id, '', mend._bucket('1 minute', now), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(budget.counter_id, '', '1 minute', now);
    end loop;
end;
$$;
