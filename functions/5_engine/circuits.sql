-- Runs a circuit, which is the row of mend._circuit that a breaker has for the length of one outage. A circuit admits
-- nothing until probe_at, then only probes, and then as many tasks as its successes have earned credit for. Workers
-- append their outcomes to mend._circuit_event, so that reporting never waits for the circuit's lock. Whoever next
-- locks the circuit applies those events with mend._process_circuit, by the rules in slow_start.sql. Claims enter
-- through mend._circuit_capacity and mend._pass_circuit, outcomes through mend._record_circuit_event, and the poller
-- through mend._process_circuits. For `ctid` and the like, see "Planner idioms" in docs/CONTRIBUTING.md.

-- How many tasks may start behind a circuit. That is its credit, up to the ceiling that a Retry-After has set, or else
-- its free probe slots. If the caller has locked the circuit, its pending events are applied first.
create or replace function mend._circuit_capacity(id bigint, starting bigint[], is_locked boolean)
returns mend._capacity
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    c mend._circuit;
    b mend._breaker;
    capacity mend._capacity;
    earned integer;
begin
    if is_locked then
        c := mend._process_circuit(id);
    else
        select * into c from mend._circuit s where s.circuit_id = id;
    end if;
    if c.circuit_id is null or c.forced = 'closed' then
        return capacity;
    elsif c.probe_at > now then
        return row(0, c.probe_at, false, null)::mend._capacity;
    end if;

    select * into b from mend._breaker s where s.breaker_id = c.breaker_id;
    earned := greatest(least(c.credit, c.ceiling - c.cycle_starts), 0);
    capacity.is_probing := earned = 0;
    capacity.opens_at := now;
    capacity.slots := earned;
    -- Probes go when there is no credit. They also go past the ceiling, to find out whether the provider allows more.
    if earned = 0 or earned < c.credit then
        capacity.slots := earned + greatest(b.probes - cardinality(mend._live_probes(c, b.open_for, starting)), 0);
    end if;
    return capacity;
end;
$$;

-- Records that locked tasks have passed a locked circuit. Each spends one credit, and those beyond what the credit and
-- the ceiling allow become its probes. mend._task.probing is set on all of them.
create or replace function mend._pass_circuit(id bigint, ids bigint[], starting bigint[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    c mend._circuit;
    earned integer;
begin
    select * into c from mend._circuit s where s.circuit_id = id and s.forced is null;
    if not found then
        return;
    end if;

    earned := least(greatest(least(c.credit, c.ceiling - c.cycle_starts), 0), cardinality(ids));
    if earned < cardinality(ids) then
        c.probe_ids := mend._live_probes(
            c, (select b.open_for from mend._breaker b where b.breaker_id = c.breaker_id), starting
        ) || ids[earned + 1:];
        c.probed_at := now;
        c.probes_sent := c.probes_sent + 1;
    end if;
    -- A cycle that has passed with no start, as in a pause, begins now. Otherwise the next claim would find it over,
    -- and let a second cycle's tasks follow these at once.
    if c.cycle_starts = 0 and now >= c.cycle_at + c.cycle then
        c.cycle_at := now;
    end if;
    update mend._circuit s
    set credit = s.credit - earned, cycle_starts = s.cycle_starts + cardinality(ids), cycle_at = c.cycle_at,
        probe_ids = c.probe_ids, probed_at = c.probed_at, probes_sent = c.probes_sent
    where s.circuit_id = id;
    update mend._task t set probing = id, is_credited = false where t.task_id = any (ids);
end;
$$;

-- The probes whose answers a circuit is waiting for, with those among the `starting` tasks that are about to run. A
-- probe slot is derived from its task's state, so it cannot leak. A probe that stays silent loses its slot to another:
-- a requeued row after `open_for`, and a leased task after that or five minutes, however long its lease is kept.
create or replace function mend._live_probes(c mend._circuit, open_for interval, starting bigint[]) returns bigint[]
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    return array(
        select t.task_id from mend._task t
        where t.task_id = any (c.probe_ids) and (t.task_id = any (starting) or (
            t.probing is not null and t.state = 'running' and t.is_credited is not true and now < case
                when t.token is null then c.probed_at + open_for
                else least(t.run_at, c.probed_at + greatest(open_for, '5 minutes'))
            end))
    );
end;
$$;

-- Appends the outcome of `n` calls to mend._circuit_event without locking the circuit. The next claim or poll applies
-- the event. If the circuit has no credit, or the call carries a Retry-After, that may be too late, so the event is
-- applied at once unless another transaction has the circuit locked.
create or replace function mend._record_circuit_event(q mend._queue, circuit mend._circuit, c mend._call, n integer)
returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    is_polled constant boolean := c.probing is not null and not (mend._kind(q)).leases;
begin
    -- A call that the circuit did not admit is ignored, with three exceptions. It succeeded after probe_at, it failed
    -- (other than permanently) after probe_at while there is credit, or it carries a Retry-After.
    if circuit.forced is not null or c.is_credited or c.probing is null and c.retry_after is null and (
        circuit.probe_at > now or c.class is not null and (circuit.credit = 0 or c.class = 'permanent')
    ) then
        return;
    end if;

    insert into mend._circuit_event (
        circuit_id, reported_at, calls, class, retry_after, follows_unknown, was_admitted, is_polled, is_swept)
    values (
        circuit.circuit_id, now, n, c.class, c.retry_after, c.follows_unknown is true, c.probing is not null,
        is_polled, (mend._kind(q)).has_runs);

    -- The successes of a table's rows are left for the poll, which applies all the outcomes of a round together.
    if circuit.credit = 0 and not (is_polled and c.class is null) or c.retry_after is not null then
        perform from mend._circuit s where s.circuit_id = circuit.circuit_id for no key update skip locked;
        if found then
            perform mend._process_circuit(circuit.circuit_id);
        end if;
    end if;
end;
$$;

-- Applies pending events and closes the circuits whose outages are over, since an idle queue has no claim to do it.
-- Returns how many it closed. If it may have to stop at `ends_at`, it goes in random order, so that all get their turn.
create or replace function mend._process_circuits(scopes text[], only_queue bigint, ends_at timestamptz) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    id bigint;
    ended integer := 0;
begin
    for id in
        select c.circuit_id from mend._circuit c
        where c.breaker_id > 0 and c.forced is null and mend._overlaps(scopes, c.org, c.site)
            and (
                c.credit > 0 and c.troubled_at <= now - interval '8 minutes'
                or exists (select from mend._circuit_event e where e.circuit_id = c.circuit_id offset 0))
            and (only_queue is null
                or exists (
                    select from mend._breaker_binding g
                    where g.queue_id = only_queue and g.breaker_id = c.breaker_id))
        order by case when isfinite(ends_at) then random() end
        for no key update skip locked
    loop
        ended := ended + ((mend._process_circuit(id)).circuit_id is null)::integer;
        exit when clock_timestamp() >= ends_at;
    end loop;

    -- An event can commit just after its circuit was deleted.
    delete from mend._circuit_event e
    where e.circuit_id > 0 and not exists (select from mend._circuit c where c.circuit_id = e.circuit_id offset 0);
    return ended;
end;
$$;

-- Applies a locked circuit's pending events and the passing of time, and raises the alert that it has opened or closed.
-- Returns the circuit, or null if the outage is over.
create or replace function mend._process_circuit(id bigint) returns mend._circuit
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    was mend._circuit;
    c mend._circuit;
    b mend._breaker;
    events mend._circuit_event[];
    e mend._circuit_event;
    backlog integer := 0;
begin
    select * into was from mend._circuit s where s.circuit_id = id;
    if not found or was.forced is not null then
        return was;
    end if;
    c := was;
    select * into b from mend._breaker s where s.breaker_id = c.breaker_id;

    with deleted as (delete from mend._circuit_event x where x.circuit_id = id returning x)
    select array_agg(d.x order by (d.x).event_id) into events from deleted d;
    -- A poll records the successes of a round before its failures. has_relapsed is set first, or those successes would
    -- earn a table's larger credit in a round that also had failures.
    c.has_relapsed := c.has_relapsed
        or c.has_answered and exists (select from unnest(events) n where n.class <> 'permanent' and n.was_admitted);
    -- Only the successes of a table's rows depend on the backlog, and they earn no more once it is 25 cubed.
    if not c.has_relapsed and exists (select from unnest(events) n where n.is_polled and n.class is null) then
        backlog := mend._backlog_behind(id, up_to => 15625);
    end if;
    foreach e in array coalesce(events, '{}') loop
        c := mend._apply_event(c, b, e, backlog);
    end loop;

    -- A whole cycle has passed with no Retry-After, so start another. Raise the ceiling if successes exceeded it.
    if c.ceiling is not null and now >= c.cycle_at + c.cycle and c.cycle_starts > 0 then
        c.ceiling := case
            when c.cycle_successes > c.ceiling then c.cycle_successes * 1.05 else c.ceiling
        end::integer;
        c.cycle_at := now;
        c.cycle_starts := 0;
        c.cycle_successes := 0;
    end if;

    if c is distinct from was then
        update mend._circuit s
        set (
            probe_at, credit, streak, next_hold, has_answered, has_relapsed, troubled_at,
            repeated_unknowns, ceiling, cycle, cycle_at, cycle_starts, cycle_successes
        ) = (
            c.probe_at, c.credit, c.streak, c.next_hold, c.has_answered, c.has_relapsed, c.troubled_at,
            c.repeated_unknowns, c.ceiling, c.cycle, c.cycle_at, c.cycle_starts, c.cycle_successes
        )
        where s.circuit_id = id;
    end if;

    if c.streak >= b.failures and (c.probe_at > now or c.troubled_at > was.troubled_at) then
        perform mend._alert_of_circuit(null, b, c, is_open => true);
    -- An outage ends only after eight minutes without trouble, so a dependency that comes and goes is one outage.
    elsif c.credit > 0 and c.probe_at <= now and c.troubled_at <= now - interval '8 minutes' then
        perform mend._alert_of_circuit(null, b, c, is_open => false);
        -- Deleting the circuit while a backlog remains would release all of it at once.
        if mend._is_caught_up(id) then
            perform mend._close_circuit(c);
            return null;
        end if;
    end if;
    return c;
end;
$$;

-- Whether a circuit has credit for all the due and blocked tasks behind it, so that it holds nothing back. A credit of
-- 1,000 is taken to be enough without counting.
create or replace function mend._is_caught_up(id bigint) returns boolean
language plpgsql set enable_seqscan = off as $$
declare
    credit constant integer := (select s.credit from mend._circuit s where s.circuit_id = id);
begin
    return credit >= 1000 or credit > 0 and mend._backlog_behind(id, up_to => credit + 1) <= credit;
end;
$$;

-- How many due and blocked tasks are behind a circuit. It stops counting at `up_to`.
create or replace function mend._backlog_behind(id bigint, up_to integer) returns integer
language plpgsql set enable_seqscan = off as $$
declare
    now constant timestamptz := mend.now();
    c record;
begin
    select s.breaker_id, s.org, s.site, s.step into c from mend._circuit s where s.circuit_id = id;
    return (
        select count(*)::integer from (
            select from mend._breaker_binding g
            cross join lateral (
                select t.org, t.site, t.step from mend._task t
                where t.queue_id = g.queue_id and t.closed_at is null and t.run_at <= now
                union all
                select t.org, t.site, t.step from mend._task t
                where t.queue_id = g.queue_id and t.closed_at is null and t.run_at = 'infinity' and t.state = 'waiting'
            ) t
            where g.breaker_id = c.breaker_id and mend._covers(array[mend._scope_key(c.org, c.site)], t.org, t.site)
                and coalesce(t.step = c.step, true)
            limit up_to
        ) behind);
end;
$$;

-- Deletes a locked circuit, its events and the call counts that opened it, and notifies the workers of its queues.
create or replace function mend._close_circuit(c mend._circuit) returns void
language plpgsql as $$
begin
    delete from mend._circuit s where s.circuit_id = c.circuit_id;
    delete from mend._circuit_event e where e.circuit_id = c.circuit_id;
    delete from mend._call_count t
    where t.ctid = any (array(
        select s.ctid from mend._call_count s
        where s.counter_id = c.breaker_id and s.partition_key = mend._partition_key(c.org, c.site, c.step)
        for update skip locked));

    perform mend._wake(s) from mend._queue s
    where s.queue_id in (select g.queue_id from mend._breaker_binding g where g.breaker_id = c.breaker_id);
end;
$$;
