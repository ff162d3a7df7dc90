-- For each queue and each kind of row, how long each scope keeps it, and the narrower scopes that say otherwise.
create or replace function mend._retention_rules()
returns table (queue_id bigint, kind text, keep interval, scope text, overridden text[])
language sql stable as $$
    with given as (
        select r.queue_id, k.kind, k.keep, r.org, r.site, r.scope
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
        select
            g.queue_id, g.kind, g.keep, g.scope,
            1 + (g.org is not null)::integer + 2 * (g.site is not null)::integer as rank
        from given as g
        union all
        select q.queue_id, d.kind, d.keep, '' as scope, 0 as rank
        from mend._queue as q
        cross join (values ('closed_tasks', interval '720 hours'), ('runs', interval '9600 hours')) as d (kind, keep)
        where d.kind <> 'runs' or exists (select from mend._run as r where r.queue_id = q.queue_id)
    ),

    ranked as (
        select
            r.*,
            coalesce(array_agg(r.scope) over (
                partition by r.queue_id, r.kind order by r.rank range between 1 following and unbounded following
            ), '{}') as overridden
        from rules as r
    )

    select r.queue_id, r.kind, r.keep, r.scope, r.overridden from ranked as r where '' <> all (r.overridden);
$$;
