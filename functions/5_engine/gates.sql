-- The gates before a task of this org and site. Pauses and retry budgets stand only at its start. A breaker or limit
-- stands there or at a step, so `steps` says where to look: '' is the start. Budgets come last, narrowest first.
create or replace function mend._gates(q mend._queue, for_org text, for_site text, steps text[], is_retry boolean)
returns mend._gate[]
language plpgsql stable as $$
declare
    enclosing constant text[] := mend._enclosing(for_org, for_site);
    gates mend._gate[] := array[]::mend._gate[];
begin
    if q.is_paused and steps[1] = '' then
        gates := array(
            select row('pause', q.queue_id, p.scope, null, mend._is_whole(q, p.org, p.site))::mend._gate
            from unnest(enclosing) e (scope)
            cross join lateral (
                select * from mend._pause s where s.queue_id = q.queue_id and s.scope = e.scope offset 0) p
            where p.paused_at is not null);
    end if;

    if q.has_breakers then
        -- Nearly always there is no outage anywhere, and this is the cheapest way to learn that.
        perform from mend._circuit c where c.breaker_id > 0 limit 1;
        if found then
            gates := gates || array(
                select distinct on (c.org is null, c.circuit_id) row(
                    'circuit', c.circuit_id, '', coalesce(g.step, c.step),
                    coalesce(g.step, c.step) is null
                        and mend._is_whole(q, coalesce(c.org, g.org), coalesce(c.site, g.site))
                )::mend._gate
                from unnest(enclosing) o (scope)
                cross join lateral (
                    select * from mend._breaker_binding x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
                ) g
                cross join (values (''), (for_org)) lane (org)
                cross join lateral (
                    select s.circuit_id, s.org, s.site, s.step, s.forced, s.ceiling from mend._circuit s
                    where s.breaker_id = g.breaker_id and coalesce(s.org, '') = lane.org
                    offset 0
                ) c
                where c.forced is distinct from 'closed'
                    and (c.site is null or c.site = for_site) and coalesce(g.step = c.step, true)
                    and coalesce(g.step, c.step, '') = any (steps)
                    -- An org with a circuit of its own answers to that, or its probes would use up everyone's.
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
                nullif(place.step, ''), l.per is null and g.step is null and mend._is_whole(q, g.org, g.site)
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

-- Whether every task of a queue is of this org and site.
create or replace function mend._is_whole(q mend._queue, org text, site text) returns boolean
language sql immutable as $$
    select (org is null or org is not distinct from q.org) and (site is null or site is not distinct from q.site);
$$;

-- The one question that every door asks: how many of `wanted` may start now, past all these gates?
-- The answer is that of the tightest, and holds until the transaction ends.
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

-- How many of `wanted` may start at one gate now; null for any number. `starting` have been let through by this
-- call and are not yet running. With `is_taking`, the answer holds until the transaction ends.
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
            -- A `resume` must find whoever joins the line. If one is under way, they will soon be looked at again.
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
            -- A claim that can only be refused takes no lock.
            if is_taking and (capacity.slots > 0 or exists (select from mend._circuit_event e where e.circuit_id = gate.id)) then
                capacity := case when mend._lock_gate(gate) then mend._circuit_capacity(gate.id, starting, is_locked => true)
                    else row(0, mend.now(), false, null)::mend._capacity end;
            end if;
        when 'limit' then
            capacity := mend._limit_capacity(gate.id, gate.part, wanted, starting);
            if is_taking and (capacity.slots > 0 or mend._expire_slots(gate)) then
                capacity := case when mend._lock_gate(gate) then mend._limit_capacity(gate.id, gate.part, wanted, starting)
                    else row(0, mend.now(), false, null)::mend._capacity end;
            end if;
    end case;
    capacity.gate := gate;
    return capacity;
end;
$$;

-- Locks the count of a circuit or a limit, which is what keeps it exact. Returns false after a short wait for
-- another transaction, and then the caller starts nothing there.
create or replace function mend._lock_gate(gate mend._gate) returns boolean
language plpgsql set lock_timeout = '100ms' as $$
begin
    if gate.kind = 'circuit' then
        perform from mend._circuit c where c.circuit_id = gate.id for no key update skip locked;
    else
        perform from mend._limit_usage m where m.limit_id = gate.id and m.part = gate.part for no key update skip locked;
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

-- A worker that was killed keeps its slot until its lease is expired, which cannot wait for a poller or for the
-- task's turn among the due. Returns whether that freed any.
create or replace function mend._expire_slots(gate mend._gate) returns boolean
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    holders constant bigint[] := (
        select m.task_ids from mend._limit_usage m where m.limit_id = gate.id and m.part = gate.part);
    lapsed record;
begin
    for lapsed in
        select t.queue_id, array_agg(t.task_id) as ids
        from (
            select s.task_id, s.queue_id from mend._task s
            where s.task_id = any (holders) and s.token is not null and s.run_at <= now
            for update skip locked
        ) t
        group by t.queue_id
    loop
        perform mend._expire(mend._queue_by_id(lapsed.queue_id), lapsed.ids);
    end loop;
    return found;
end;
$$;

-- Takes locked tasks through gates that mend._capacity has found open for them.
create or replace function mend._pass_gates(gates mend._gate[], ids bigint[], starting bigint[] default '{}') returns void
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

-- Whether a queue's only gates are breakers, and no outage has been left to recover from.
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

-- Ends the outages that are over, and returns how many.
--
-- It also puts right what a race between a claim and a change of settings can leave: a line that sleeps at a
-- gate which is gone, a line in a queue that no longer expects any, and a queue that expects lines and has none.
create or replace function mend._process_gates(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    update mend._wait_list l set check_at = now
    where l.wait_list_id = any (array(
        select s.wait_list_id from mend._queue q
        join mend._wait_list s on s.queue_id = any (array[q.queue_id]) and s.check_at > now + interval '1 hour'
        where not q.is_paused and ((s.gate).kind <> 'circuit'
            or not exists (select from mend._circuit c where c.circuit_id = (s.gate).id offset 0))
        for update of s skip locked));

    perform mend._refresh_queue(q) from mend._queue q
    where coalesce(q.queue_id = only_queue, true) and mend._overlaps(scopes, q.org, q.site)
        and not (q.is_gated or q.has_limits)
        and q.has_gates <> exists (select from mend._wait_list l where l.queue_id = q.queue_id offset 0);
    return mend._process_circuits(scopes, only_queue);
end;
$$;
