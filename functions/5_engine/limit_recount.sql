-- Makes a limit that is new or changed count the work that began before. A claim counts a task only at the limits that
-- apply when it starts, so mend.set_limit reads the tasks that are running and asks their gates afresh. A claim that
-- has yet to commit is hidden from it, so the next poll counts the slots once more.

-- Counts these queues' work toward limit `l`, which has just been bound to one of them or changed from `was`.
create or replace function mend._count_work_under_way(was mend._limit, l mend._limit, queues bigint[]) returns void
language plpgsql as $$
declare
    since constant timestamptz := mend.now() - l.period;
    -- A rate's own record of starts is of no use for other parts or a longer period, so finished work is read too.
    closed_since constant timestamptz :=
        case when was.rate is not null and (l.per is distinct from was.per or l.period > was.period) then since end;
    begun record;
    m mend._limit_usage;
    recorded record;
begin
    -- The slots were listed under the old parts, and a task with no org or step would still meet them there.
    update mend._limit_usage s set task_ids = '{}', steps = '{}'
    where s.limit_id = l.limit_id and l.per is distinct from was.per;
    if l.concurrency is not null then
        perform mend._recount_slots(l.limit_id, queues);
        insert into mend._limit_recount (limit_id) values (l.limit_id) on conflict do nothing;
    end if;

    for begun in
        select w.part, count(*) as starts, max(w.started_at) as last_at
        from mend._work_under_limit(l.limit_id, queues, closed_since) w
        where l.rate is not null and w.started_at > since
        group by w.part
    loop
        insert into mend._limit_usage as s (limit_id, part) values (l.limit_id, begun.part)
        on conflict (limit_id, part) do update set started = s.started
        returning * into m;
        select coalesce(m.started - min(s.place), 0) as starts, max(s.started_at) as last_at into recorded
        from mend._limit_start s
        where s.limit_id = l.limit_id and s.part = begun.part and s.started_at > since;

        -- The starts that are missing go in as one batch, after all the others, since places must rise with time.
        if begun.starts > recorded.starts then
            insert into mend._limit_start (limit_id, part, started_at, place)
            values (l.limit_id, begun.part, greatest(begun.last_at, recorded.last_at), m.started);
            update mend._limit_usage s set started = s.started + begun.starts - recorded.starts
            where s.limit_id = l.limit_id and s.part = begun.part;
        end if;
    end loop;
end;
$$;

-- Gives a slot of a limit to each task of these queues that is running under it, even if that is more than the limit
-- allows. Nothing new then starts until enough of them have ended.
create or replace function mend._recount_slots(id bigint, queues bigint[]) returns void
language plpgsql as $$
begin
    insert into mend._limit_usage as m (limit_id, part, task_ids, steps)
    select id, w.part, array_agg(w.task_id), array_agg(w.step)
    from mend._work_under_limit(id, queues, null) w
    group by w.part
    on conflict (limit_id, part) do update
    set (task_ids, steps) = (
        select array_agg(u.task_id), array_agg(u.step)
        from (
            select * from unnest(m.task_ids, m.steps)
            except all select * from unnest(excluded.task_ids, excluded.steps)
            union all select * from unnest(excluded.task_ids, excluded.steps)
        ) u (task_id, step));
end;
$$;

-- The poller's second count of the slots of the limits within `scopes` that have been set since the last poll.
create or replace function mend._recount_limits(scopes text[], ends_at timestamptz) returns void
language plpgsql as $$
declare
    l mend._limit;
begin
    for l in
        select * from mend._limit s
        where s.limit_id = any (array(select r.limit_id from mend._limit_recount r))
            and mend._covers(scopes, s.org, s.site)
        limit 100
        for no key update skip locked
    loop
        perform mend._recount_slots(
            l.limit_id, array(select distinct g.queue_id from mend._limit_binding g where g.limit_id = l.limit_id))
        where l.concurrency is not null;
        delete from mend._limit_recount r where r.limit_id = l.limit_id;
        exit when clock_timestamp() >= ends_at;
    end loop;
end;
$$;

-- The attempts and steps of these queues that are running under a limit, with the part that each counts toward. With
-- `closed_since`, also the tasks that have succeeded since then. Leased work is taken to have started when its lease
-- was last renewed, which is never too early.
create or replace function mend._work_under_limit(id bigint, queues bigint[], closed_since timestamptz)
returns table (part text, step text, task_id bigint, started_at timestamptz)
language plpgsql stable as $$
declare
    now constant timestamptz := mend.now();
    q mend._queue;
begin
    for q in select * from mend._queue s where s.queue_id = any (queues) loop
        return query
        with attempts as materialized (
            select t.task_id, t.token, t.org, t.site, case when t.token is null then t.step end as kind,
                case when t.lease is null then t.awaited_since else t.run_at - t.lease end as at
            from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at > now and t.state = 'running'
                -- The requeued rows of a table that has been detached will never end, and must take no slot.
                and (t.token is not null or not (mend._kind(q)).leases)
            union all
            select r.task_id, r.token, t.org, t.site, null, r.ends_at - r.lease from mend._revoked_lease r
            cross join lateral (select * from mend._task x where x.task_id = r.task_id offset 0) t
            where r.queue_id = q.queue_id and r.ends_at > now
            union all
            select t.task_id, null, t.org, t.site, t.step,
                case when t.lease is null then t.awaited_since else t.run_at - t.lease end
            from mend._task t
            where t.queue_id = q.queue_id and t.closed_at > closed_since and t.state = 'succeeded'
        ),
        alike as (
            select a.org, a.site, b.places, array_agg(a.task_id) as ids, array_agg(b.call) as calls,
                array_agg(a.at) as times
            from attempts a
            cross join lateral (
                select array['', a.kind], null
                union all
                select array[mend._gated_step(q, s)], s from mend._running_steps(a.task_id, a.token) s
            ) b (places, call)
            group by a.org, a.site, b.places
        )
        select g.part, coalesce(u.call, g.step), u.task_id, case when u.at > now then now else u.at end
        from alike a
        cross join unnest(mend._gates(q, a.org, a.site, a.places, false)) g
        cross join unnest(a.ids, a.calls, a.times) u (task_id, call, at)
        where g.kind = 'limit' and g.id = _work_under_limit.id;
    end loop;
end;
$$;
