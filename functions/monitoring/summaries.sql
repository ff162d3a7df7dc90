create or replace function mend.summaries(only_queue text default null) returns table (
    queue text,
    waiting bigint,
    running bigint,
    dead bigint,
    escalated bigint,
    succeeded bigint,
    resolved bigint,
    wontfix bigint,
    by_target jsonb,
    recovering bigint,
    compensating bigint,
    cancelled bigint
)
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    ids constant bigint[] := mend._visible_queues(only_queue);
begin
    return query
    with states as (
        -- Each half has an index, so one queue is counted without reading the others.
        select t.queue_id, t.state, count(*) as tasks from mend._task t
        where t.queue_id = any (ids) and t.closed_at is null group by 1, 2
        union all
        select t.queue_id, t.state, count(*) from mend._task t
        where t.queue_id = any (ids) and t.closed_at is not null group by 1, 2
    ),
    counts as (
        select s.queue_id, jsonb_object_agg(s.state, s.tasks) as of from states s group by 1
    ),
    targets as (
        select t.queue_id, coalesce(i.target, 'owner') as target, count(*) as tasks
        from mend._task t
        left join mend._incident i on i.incident_id = t.incident_id
        where t.queue_id = any (ids) and t.closed_at is null and mend._needs_a_person(t.state, t.verdict)
        group by 1, 2
    ),
    escalations as (
        select e.queue_id, sum(e.tasks)::bigint as tasks, jsonb_object_agg(e.target, e.tasks) as by_target
        from targets e group by 1
    )
    select
        q.name::text, coalesce(n.waiting, 0), coalesce(n.running, 0), coalesce(n.dead, 0), coalesce(e.tasks, 0),
        coalesce(n.succeeded, 0), coalesce(n.resolved, 0), coalesce(n.wontfix, 0), coalesce(e.by_target, '{}'),
        coalesce(n.recovering, 0), coalesce(n.compensating, 0), coalesce(n.cancelled, 0)
    from mend._queue q
    left join counts c on c.queue_id = q.queue_id
    left join escalations e on e.queue_id = q.queue_id
    cross join pg_catalog.jsonb_to_record(coalesce(c.of, '{}')) n (
        waiting bigint, running bigint, dead bigint, succeeded bigint, resolved bigint, wontfix bigint,
        recovering bigint, compensating bigint, cancelled bigint)
    where q.queue_id = any (ids)
    order by q.name;
end;
$$;

comment on function mend.summaries is
'`summary` with a row for each queue, from one pass over the tasks. Role: viewer.';
