-- When a task outlives max_age. Time spent paused does not count: it starts afresh at resume.
create or replace function mend._stale_at(q mend._queue, t mend._task, since timestamptz, p mend.policy)
returns timestamptz
language sql as $$
    select greatest(since, max(case when s.paused_at is null then s.resumed_at else mend.now() end)) + p.max_age
    from unnest(mend._enclosing(t.org, t.site)) as o (scope)
    cross join lateral (
        select * from mend._pause as x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
    ) as s;
$$;
