create or replace function mend.summary(queue text default null) returns table (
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
language plpgsql as $$
declare
    ids constant bigint[] := mend._visible_queues(queue);
begin
    return query
    with escalations as (
        select coalesce(i.target, 'owner') as target, count(*) as tasks
        from mend._task t
        left join mend._incident i on i.incident_id = t.incident_id
        where t.queue_id = any (ids) and t.closed_at is null and mend._needs_a_person(t.state, t.verdict)
        group by 1
    )
    select
        count(*) filter (where t.state = 'waiting'),
        count(*) filter (where t.state = 'running'),
        count(*) filter (where t.state = 'dead'),
        (select coalesce(sum(e.tasks), 0)::bigint from escalations e),
        count(*) filter (where t.state = 'succeeded'),
        count(*) filter (where t.state = 'resolved'),
        count(*) filter (where t.state = 'wontfix'),
        (select coalesce(jsonb_object_agg(e.target, e.tasks), '{}') from escalations e),
        count(*) filter (where t.state = 'recovering'),
        count(*) filter (where t.state = 'compensating'),
        count(*) filter (where t.state = 'cancelled')
    from mend._task t
    where t.queue_id = any (ids);
end;
$$;

comment on function mend.summary is
'One row that counts the tasks of a queue, or of all but `mend.alerts`, by state. `escalated` counts '
'those that need a person, and `by_target` says with whom they are. Role: viewer.';
