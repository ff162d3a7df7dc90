-- The counting that enforces concurrency and rate limits. mend._limit_usage has a row for each part of a limit (the
-- whole or, with `per`, one org, site or step), which claims lock so that the count is exact. A finished task does not
-- give its slot back, because the slots in use are derived from the work that is running (4_store/running_work.sql),
-- and so none can leak. gates.sql enters through mend._limit_capacity and mend._pass_limit.

-- How many tasks may start now under one part of a limit. If the rate is what binds, `opens_at` is when the oldest
-- start leaves the period.
create or replace function mend._limit_capacity(id bigint, for_part text, wanted integer, starting bigint[])
returns mend._capacity
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    l mend._limit;
    m mend._limit_usage;
    oldest mend._limit_start;
    capacity mend._capacity;
begin
    select * into l from mend._limit s where s.limit_id = id;
    select * into m from mend._limit_usage s where s.limit_id = id and s.part = for_part;
    capacity.opens_at := now;

    -- task_ids may list tasks that have ended. Reading their states is worth it only if the list leaves too few slots.
    capacity.slots := l.concurrency - coalesce(cardinality(m.task_ids), 0);
    if capacity.slots < wanted then
        capacity.slots := greatest(l.concurrency - cardinality((mend._slots_taken(m, starting)).task_ids), 0);
    end if;

    if l.rate is not null then
        -- `place` is the value of `started` before a batch of starts, so the difference counts the starts in the
        -- period.
        select * into oldest from mend._limit_start s
        where s.limit_id = id and s.part = for_part and s.started_at > now - l.period
        order by s.started_at, s.place
        limit 1;
        if l.rate - coalesce(m.started - oldest.place, 0) <= coalesce(capacity.slots, l.rate) then
            capacity.slots := greatest(l.rate - coalesce(m.started - oldest.place, 0), 0)::integer;
            capacity.opens_at := coalesce(oldest.started_at, now) + l.period;
        end if;
    end if;
    return capacity;
end;
$$;

-- Records that tasks have started under one part of a limit, whose usage row the caller has locked.
create or replace function mend._pass_limit(gate mend._gate, ids bigint[], starting bigint[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    l mend._limit;
    m mend._limit_usage;
begin
    select * into l from mend._limit s where s.limit_id = gate.id;
    select * into m from mend._limit_usage s where s.limit_id = gate.id and s.part = gate.part;
    if not found then
        return;
    end if;

    if l.concurrency is not null then
        -- Drop ended tasks from the list when it would overflow, and at every 64th start so that it stays short.
        if cardinality(m.task_ids) + cardinality(ids) > l.concurrency or m.started % 64 + cardinality(ids) >= 64 then
            select * into m.task_ids, m.steps from mend._slots_taken(m, starting);
        end if;
        m.task_ids := m.task_ids || ids;
        m.steps := m.steps || array_fill(gate.step, array[cardinality(ids)]);
    end if;
    if l.rate is not null then
        delete from mend._limit_start s
        where s.limit_id = gate.id and s.part = gate.part and s.started_at <= now - l.period;
        insert into mend._limit_start (limit_id, part, started_at, place) values (gate.id, gate.part, now, m.started);
    end if;

    update mend._limit_usage s
    set started = s.started + cardinality(ids), task_ids = m.task_ids, steps = m.steps
    where s.limit_id = gate.id and s.part = gate.part;
end;
$$;

-- The entries of a limit's usage row that still occupy a slot, once for each attempt that is running the task or the
-- step. A job table's row has no lease, so it counts while its task is running, as do the `starting` tasks.
create or replace function mend._slots_taken(
    m mend._limit_usage, starting bigint[], out task_ids bigint[], out steps text[]
)
language plpgsql stable as $$
declare
    now constant timestamptz := mend.now();
begin
    select coalesce(array_agg(u.task_id), '{}'), coalesce(array_agg(u.step), '{}') into task_ids, steps
    from (select distinct * from unnest(m.task_ids, m.steps)) u (task_id, step)
    join mend._task t on t.task_id = any (array[u.task_id])
    cross join lateral (
        select from mend._live_tokens(t, now) a (token)
        where u.step is null or exists (select from mend._running_steps(t.task_id, a.token) s where s = u.step)
        union all
        select
        where t.state = 'running' and t.token is null and (u.step is null or t.step = u.step)
            or t.task_id in (select unnest(starting))
    ) running;
end;
$$;

-- Frees the concurrency slots of a queue's tasks. `detach` needs this, since nothing will end its running tasks.
create or replace function mend._free_slots(queue bigint) returns void
language plpgsql as $$
begin
    update mend._limit_usage m
    set (task_ids, steps) = (
        select coalesce(array_agg(u.task_id), '{}'), coalesce(array_agg(u.step), '{}')
        from unnest(m.task_ids, m.steps) u (task_id, step)
        join mend._task t on t.task_id = any (array[u.task_id])
        where t.queue_id <> queue)
    where m.limit_id in (select g.limit_id from mend._limit_binding g where g.queue_id = queue);
end;
$$;
