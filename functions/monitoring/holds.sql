-- The argument and the first column are both called `queue` to the caller, which only an SQL function allows.
create or replace function mend.holds(queue text default null) returns table (
    queue text, org text, site text, step text, kind text, name text, tasks bigint, opens_at timestamptz, reason text
)
language sql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
    select q.name, h.org, h.site, h.step, h.kind, h.name, h.tasks, h.opens_at, h.reason
    from unnest(mend._visible_queues(holds.queue)) as v (queue_id)
    cross join lateral (select * from mend._queue as s where s.queue_id = v.queue_id offset 0) as q
    cross join lateral (
        select * from mend._holds_of(q, mend._scopes('viewer')) where q.has_gates
        union all
        select * from mend._holds_of_sweep(q, mend._scopes('viewer')) where (mend._door(q)).has_runs
    ) as h
    order by q.name asc, h.tasks desc, h.kind asc, h.name asc, h.org asc, h.site asc, h.step asc;
$$;

comment on function mend.holds is
'A row for each `pause`, `breaker`, `limit` or retry `budget` that is holding due tasks back, in one queue or in all '
'but `mend.alerts`. A task counts at each one that holds it. `opens_at` is when the next may start, if time alone '
'decides that. A sweep is also held by `auth`, `quota` or `rate_limited`, after such a failure. Role: viewer.';
