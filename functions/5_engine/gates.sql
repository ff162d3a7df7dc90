-- Finds the gates that apply to a task, and asks them how many tasks may start. A gate is anything that can keep a due
-- task from starting, which means a pause, a breaker's circuit, a limit or a retry budget. Callers take three steps in
-- one transaction: mend._gates lists the gates, mend._capacity locks them and returns the smallest capacity, and
-- mend._pass_gates counts the tasks that start. The rules of each kind of gate are in circuits.sql, limit_usage.sql
-- and retry_budgets.sql. For `offset 0` and the like, see "Planner idioms" in docs/CONTRIBUTING.md.

-- The gates that apply to a task of this org and site. `steps` lists the places to check, where '' is the task's start
-- and must come first. Pauses and retry budgets apply only at the start, and a breaker or limit applies there or at a
-- step. Retry budgets come last in the result, narrowest first.
create or replace function mend._gates(q mend._queue, for_org text, for_site text, steps text[], is_retry boolean)
returns mend._gate[]
language plpgsql stable as $$
declare
    enclosing constant text[] := mend._enclosing(for_org, for_site);
    gates mend._gate[] := array[]::mend._gate[];
begin
    if q.is_paused and steps[1] = '' then
        gates := array(
            select row('pause', q.queue_id, p.scope, null, mend._covers_queue(q, p.org, p.site))::mend._gate
            from unnest(enclosing) e (scope)
            cross join lateral (
                select * from mend._pause s where s.queue_id = q.queue_id and s.scope = e.scope offset 0) p
            where p.paused_at is not null);
    end if;

    if q.has_breakers then
        -- mend._circuit has rows only during an outage, so this cheap test nearly always spares the query below.
        perform from mend._circuit c where c.breaker_id > 0 limit 1;
        if found then
            gates := gates || array(
                select distinct on (c.org is null, c.circuit_id) row(
                    'circuit', c.circuit_id, '', coalesce(g.step, c.step),
                    coalesce(g.step, c.step) is null
                        and mend._covers_queue(q, coalesce(c.org, g.org), coalesce(c.site, g.site))
                )::mend._gate
                from unnest(enclosing) o (scope)
                cross join lateral (
                    select * from mend._breaker_binding x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
                ) g
                cross join (values (''), (for_org)) candidate (org)
                cross join lateral (
                    select s.circuit_id, s.org, s.site, s.step, s.forced, s.ceiling from mend._circuit s
                    where s.breaker_id = g.breaker_id and coalesce(s.org, '') = candidate.org
                    offset 0
                ) c
                where c.forced is distinct from 'closed'
                    and (c.site is null or c.site = for_site) and coalesce(g.step = c.step, true)
                    and coalesce(g.step, c.step, '') = any (steps)
                    -- An org with a circuit of its own is exempt from the shared circuit, unless that one is forced or
                    -- has a ceiling from Retry-After. Otherwise the org's failing tasks would use up the shared probes.
                    and (c.org is not null or for_org is null or c.forced is not null or c.ceiling is not null
                        or not exists (
                            select from mend._circuit_of(g.breaker_id, for_org, null, c.step) own
                            where own.circuit_id is not null and own.forced is null))
                order by c.org is null desc, c.circuit_id);
        end if;
    end if;

    if q.has_limits then
        gates := gates || array(
            select distinct on (l.limit_id) row(
                'limit', l.limit_id,
                case l.per
                    when 'org' then mend._scope_key(for_org, null)
                    when 'site' then mend._scope_key(for_org, for_site)
                    when 'step' then place.step
                    else ''
                end,
                nullif(place.step, ''), l.per is null and g.step is null and mend._covers_queue(q, g.org, g.site)
            )::mend._gate
            from unnest(enclosing) o (scope)
            cross join lateral (
                select * from mend._limit_binding x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
            ) g
            cross join lateral (select * from mend._limit x where x.limit_id = g.limit_id offset 0) l
            cross join unnest(steps) place (step)
            where case
                when g.step is not null then place.step = g.step
                else (place.step <> '') = (l.per is not distinct from 'step')
            end
            order by l.limit_id, place.step);
    end if;

    if is_retry and q.has_retry_budgets and steps[1] = '' then
        if not q.has_narrow_bindings then
            return gates || row('budget', q.queue_id, mend._scope_key(q.org, q.site), null, false)::mend._gate;
        end if;
        gates := gates || array(
            select row('budget', b.queue_id, b.scope, null, false)::mend._gate from unnest(enclosing) o (scope)
            cross join lateral (
                select * from mend._retry_budget x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
            ) b
            order by b.site, b.org);
    end if;
    return gates;
end;
$$;

-- Whether this org and site cover every task of the queue.
create or replace function mend._covers_queue(q mend._queue, org text, site text) returns boolean
language sql immutable as $$
    select (org is null or org is not distinct from q.org) and (site is null or site is not distinct from q.site);
$$;

-- How many of `wanted` tasks may start now past all these gates, and which gate allows the fewest. The gates stay
-- locked, so the answer is valid until the transaction ends.
create or replace function mend._capacity(gates mend._gate[], wanted integer, starting bigint[] default '{}')
returns mend._capacity
language plpgsql as $$
declare
    tightest mend._capacity := row(wanted, null, false, null)::mend._capacity;
    gate mend._gate;
    capacity mend._capacity;
begin
    foreach gate in array gates loop
        capacity := mend._capacity_at(gate, tightest.slots, starting, is_taking => true);
        if capacity.slots < tightest.slots or capacity.slots = tightest.slots and capacity.is_probing then
            tightest := capacity;
        end if;
        exit when tightest.slots = 0;
    end loop;
    return tightest;
end;
$$;

-- How many of `wanted` tasks may start at one gate now; `slots` is null if the gate sets no bound. `starting` lists
-- tasks that the caller has admitted but not yet marked as running. With `is_taking` the gate is locked, so the answer
-- is valid until the transaction ends. Without it nothing is locked or written.
create or replace function mend._capacity_at(gate mend._gate, wanted integer, starting bigint[], is_taking boolean)
returns mend._capacity
language plpgsql as $$
declare
    capacity mend._capacity;
    budget mend._retry_budget;
begin
    case gate.kind
        when 'pause' then
            perform from mend._pause p where p.queue_id = gate.id and p.scope = gate.part and p.paused_at is not null;
            if found then
                capacity := row(0, 'infinity', false, null)::mend._capacity;
            end if;
            -- The share lock makes `resume` wait, so that it sees the wait list that these tasks will join. If a
            -- `resume` already has the row, the list is checked again at once instead of never.
            if found and is_taking and not gate.is_wide then
                perform from mend._pause p
                where p.queue_id = gate.id and p.scope = gate.part and p.paused_at is not null
                for share skip locked;
                capacity.opens_at := case when found then capacity.opens_at else mend.now() end;
            end if;
        when 'budget' then
            select * into budget from mend._retry_budget b where b.queue_id = gate.id and b.scope = gate.part;
            -- A standby cannot read the counts, which are unlogged.
            if found and not pg_is_in_recovery() then
                capacity.opens_at := mend.now();
                capacity.slots := least(greatest(
                    case when is_taking then mend._retry_capacity(budget, wanted) else mend._retries_left(budget) end, 0
                ), wanted)::integer;
            end if;
        when 'circuit' then
            capacity := mend._circuit_capacity(gate.id, starting, is_locked => false);
            -- A claim that is sure to be refused takes no lock. Unapplied circuit events may change the answer.
            if is_taking and (
                capacity.slots > 0 or exists (select from mend._circuit_event e where e.circuit_id = gate.id)
            ) then
                capacity := case when mend._lock_gate(gate)
                    then mend._circuit_capacity(gate.id, starting, is_locked => true)
                    else row(0, mend.now(), false, null)::mend._capacity end;
            end if;
        when 'limit' then
            capacity := mend._limit_capacity(gate.id, gate.part, wanted, starting);
            if is_taking and (capacity.slots > 0 or mend._expire_slots(gate)) then
                capacity := case when mend._lock_gate(gate)
                    then mend._limit_capacity(gate.id, gate.part, wanted, starting)
                    else row(0, mend.now(), false, null)::mend._capacity end;
            end if;
    end case;
    capacity.gate := gate;
    return capacity;
end;
$$;

-- Whether a gate lets no task start, and cannot say when it will, as when a limit's slots are all taken. Its wait list
-- stays due and every idle claim asks again, so this writes nothing unless there is a lease to expire.
create or replace function mend._is_stuck(gate mend._gate) returns boolean
language plpgsql as $$
declare
    capacity constant mend._capacity := mend._capacity_at(gate, 1, '{}', is_taking => false);
begin
    if (capacity.slots = 0 and capacity.opens_at <= mend.now()) is not true then
        return false;
    elsif gate.kind = 'limit' then
        return not mend._expire_slots(gate);
    end if;
    return gate.kind <> 'circuit' or not exists (select from mend._circuit_event e where e.circuit_id = gate.id);
end;
$$;

-- Adds the rows of mend._limit_usage that these tasks need and that are missing. mend._lock_gate would add each in a
-- subtransaction of its own, and more than 64 of those slow down every session's snapshots.
create or replace function mend._add_limit_usage(q mend._queue, ids bigint[]) returns void
language plpgsql set lock_timeout = '100ms' as $$
begin
    insert into mend._limit_usage (limit_id, part)
    select distinct g.id, g.part
    from (select distinct t.org, t.site, t.step from mend._task t where t.task_id = any (ids)) a
    cross join unnest(mend._gates(q, a.org, a.site, array['', a.step], false)) g
    where g.kind = 'limit'
        and not exists (select from mend._limit_usage m where m.limit_id = g.id and m.part = g.part offset 0)
    order by g.id, g.part
    on conflict do nothing;
exception when lock_not_available or deadlock_detected or foreign_key_violation then
    -- mend._lock_gate will find out which row is the trouble.
    null;
end;
$$;

-- Locks the row of a circuit or of a limit's usage, which keeps its count exact. Returns false if another transaction
-- keeps the row past lock_timeout, and then the caller starts nothing at that gate.
create or replace function mend._lock_gate(gate mend._gate) returns boolean
language plpgsql set lock_timeout = '100ms' as $$
begin
    if gate.kind = 'circuit' then
        perform from mend._circuit c where c.circuit_id = gate.id for no key update skip locked;
    else
        perform from mend._limit_usage m where m.limit_id = gate.id and m.part = gate.part
        for no key update skip locked;
    end if;
    if found then
        return true;
    end if;

    begin
        if gate.kind = 'circuit' then
            perform from mend._circuit c where c.circuit_id = gate.id for no key update;
        else
            insert into mend._limit_usage as m (limit_id, part) values (gate.id, gate.part)
            on conflict (limit_id, part) do update set started = m.started;
        end if;
    exception when lock_not_available or deadlock_detected or foreign_key_violation then
        return false;
    end;
    return true;
end;
$$;

-- Expires the lapsed leases among the tasks that have a limit's slots, and returns whether there were any. A killed
-- worker's task keeps its slot until then. There may be no poller, and a claim may not reach that task, since it can be
-- far back among the due tasks or in another queue.
create or replace function mend._expire_slots(gate mend._gate) returns boolean
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    slot_tasks constant bigint[] := (
        select m.task_ids from mend._limit_usage m where m.limit_id = gate.id and m.part = gate.part);
    lapsed record;
    q mend._queue;
begin
    for lapsed in
        select t.queue_id, array_agg(t.task_id) as ids
        from (
            select s.task_id, s.queue_id from mend._task s
            where s.task_id = any (slot_tasks) and s.token is not null and s.run_at <= now
            for update skip locked
        ) t
        group by t.queue_id
    loop
        q := mend._queue_by_id(lapsed.queue_id);
        perform mend._ask_for_another_claim(q) where not mend._expire_in_time(q, lapsed.ids);
    end loop;
    return found;
end;
$$;

-- Counts locked tasks as started at each gate. mend._capacity must have allowed them in this transaction.
create or replace function mend._pass_gates(gates mend._gate[], ids bigint[], starting bigint[] default '{}')
returns void
language plpgsql as $$
declare
    gate mend._gate;
begin
    if cardinality(ids) > 0 then
        foreach gate in array gates loop
            case gate.kind
                when 'circuit' then
                    perform mend._pass_circuit(gate.id, ids, starting);
                when 'limit' then
                    perform mend._pass_limit(gate, ids, starting);
                when 'budget' then
                    perform mend._count_retries(b, cardinality(ids)) from mend._retry_budget b
                    where b.queue_id = gate.id and b.scope = gate.part;
                else
                    null;
            end case;
        end loop;
    end if;
end;
$$;

-- Whether a claim may skip a queue's gates, because they are all breakers, no breaker in the database has a circuit,
-- and the queue has no wait list.
create or replace function mend._is_clear(q mend._queue) returns boolean
language plpgsql stable as $$
begin
    if q.is_paused or q.has_limits or q.has_retry_budgets then
        return false;
    end if;
    return not exists (select from mend._circuit c where c.breaker_id > 0)
        and not exists (select from mend._wait_list l where l.queue_id = q.queue_id);
end;
$$;
