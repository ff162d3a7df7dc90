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
begin
    return query
    with s as materialized (select * from mend.summaries(queue))
    select
        coalesce(sum(s.waiting), 0)::bigint, coalesce(sum(s.running), 0)::bigint, coalesce(sum(s.dead), 0)::bigint,
        coalesce(sum(s.escalated), 0)::bigint, coalesce(sum(s.succeeded), 0)::bigint,
        coalesce(sum(s.resolved), 0)::bigint, coalesce(sum(s.wontfix), 0)::bigint,
        (
            select coalesce(jsonb_object_agg(e.key, e.tasks), '{}')
            from (select t.key, sum(t.value::bigint) as tasks from s, pg_catalog.jsonb_each(s.by_target) t group by 1) e
        ),
        coalesce(sum(s.recovering), 0)::bigint, coalesce(sum(s.compensating), 0)::bigint,
        coalesce(sum(s.cancelled), 0)::bigint
    from s;
end;
$$;

comment on function mend.summary is
'One row that counts the tasks of a queue, or of all but `mend.alerts`, by state. `escalated` counts '
'those that need a person, and `by_target` says with whom they are. Role: viewer.';
