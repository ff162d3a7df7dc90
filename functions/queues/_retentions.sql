-- For each queue and kind of row, each length of time for which some scope keeps it. However many orgs have chosen one
-- length, it is one rule, and one pass over the rows. `keeps` is what mend._is_under tells their rows by.
create or replace function mend._retentions() returns table (queue_id bigint, kind text, keep interval, keeps jsonb)
language sql stable as $$
    with given as (
        select r.queue_id, k.kind, k.keep, r.scope
        from mend._retention as r
        cross join lateral (values
            ('closed_tasks', r.closed_tasks),
            ('failures', r.failures),
            ('runs', r.runs),
            ('dead_letters', r.dead_letters)
        ) as k (kind, keep)
        where k.keep is not null
    ),

    rules as (
        select distinct on (r.queue_id, r.kind, r.scope) r.queue_id, r.kind, r.scope, r.keep
        from (
            select g.queue_id, g.kind, g.keep, g.scope, false as is_default from given as g
            union all
            select q.queue_id, d.kind, d.keep, '' as scope, true as is_default
            from mend._queue as q
            cross join (values
                ('closed_tasks', interval '720 hours'), ('runs', interval '9600 hours')
            ) as d (kind, keep)
            where d.kind <> 'runs' or (select true from mend._run as x where x.queue_id = q.queue_id limit 1)
        ) as r
        order by r.queue_id, r.kind, r.scope, r.is_default
    )

    select
        r.queue_id, r.kind, unnest(array_agg(distinct r.keep::text)::interval[]),
        jsonb_object_agg(r.scope, r.keep::text)
    from rules as r
    group by r.queue_id, r.kind;
$$;
