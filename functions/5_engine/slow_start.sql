-- The rules of the slow start, by which a circuit lets work resume after an outage. Each start spends one credit and
-- each success earns two, so the work under way doubles while all goes well, and otherwise settles near what the
-- dependency can serve. When a failure finds no credit left, or enough come in a row to trip the breaker, the credit is
-- halved and the circuit holds work back until a new probe_at. mend._apply_event and mend._apply_retry_after are pure
-- functions from a circuit's row to its next value, which circuits.sql and mend._trip store. mend._decide asks
-- mend._is_excused whether a failure spends an attempt.

-- Returns circuit `c` of breaker `b` as it is after event `e`. An event with no class is a success, or a
-- saved step that stands for one (progress.sql). `backlog` is how many tasks wait behind the circuit.
create or replace function mend._apply_event(c mend._circuit, b mend._breaker, e mend._circuit_event, backlog integer)
returns mend._circuit
language plpgsql immutable as $$
begin
    if e.class is null then
        -- Each round of a table takes a whole poll, so until a failure recurs each success earns at least ten credits,
        -- not two. The cube root lets a large backlog go in three rounds after the probe. It is capped, because a round
        -- can offer a weak dependency that many times what it has just served.
        c.credit := least(c.credit + e.calls * case
            when e.is_polled and not c.has_relapsed then least(greatest(ceil(cbrt(backlog))::integer, 10), 25)
            else 2
        end, 100000);
        c.streak := 0;
        c.has_answered := true;
        -- The dependency has just answered, so the next hold is short (half a second by default).
        c.next_hold := b.open_for / 120;
        -- A success that arrives during a Retry-After hold was started in the previous cycle, so it adds to the ceiling
        -- that was taken from that cycle.
        if e.reported_at < c.cycle_at then
            c.ceiling := coalesce(c.ceiling, 0) + e.calls;
        else
            c.cycle_successes := c.cycle_successes + e.calls;
        end if;
        -- A task has recovered from an `unknown` error, so such errors are not bugs. The null stays for this outage.
        if e.follows_unknown then
            c.repeated_unknowns := null;
        end if;
        return c;
    end if;

    -- A table's own worker starts rows without asking the circuit. Its failures cost no credit, but enough of them in a
    -- row show that the outage goes on.
    if not e.was_admitted and e.retry_after is null then
        c.streak := c.streak + e.calls;
        c.troubled_at := case when c.streak >= b.failures then e.reported_at else c.troubled_at end;
        return c;
    end if;

    if e.class = 'unknown' and e.follows_unknown and c.has_answered then
        c.repeated_unknowns := c.repeated_unknowns + e.calls;
    end if;
    if mend._is_tasks_fault(c, e.class) then
        -- The dependency is not to blame, so once it has answered, this failure earns credit as a success does.
        c.credit := least(c.credit + case when c.has_answered then 2 * e.calls else 0 end, 100000);
        -- Keep the circuit while bugs go on failing. If it closed, the remaining ones would trip the breaker again.
        if e.class = 'unknown' then
            c.streak := c.streak + e.calls;
            c.troubled_at := case when c.streak >= b.failures then e.reported_at else c.troubled_at end;
        end if;
        return c;
    end if;

    c.streak := c.streak + e.calls;
    c.has_relapsed := c.has_answered;
    if c.probe_at > e.reported_at then
        -- The circuit is already holding, so this call started before the hold. Only its Retry-After can extend that.
        c.probe_at := greatest(c.probe_at, e.reported_at + least(coalesce(e.retry_after, '0'), '1 hour'));
    elsif e.retry_after is not null then
        c := mend._apply_retry_after(c, e.retry_after, e.reported_at);
        c.troubled_at := e.reported_at;
    elsif c.credit = 0 or c.streak >= b.failures then
        if e.is_swept and e.class = 'unknown' and not e.follows_unknown then
            -- A sweep probes in the order of its source and cannot skip a run of buggy rows, so its holds are shorter.
            c.credit := c.credit / 2;
            c.probe_at := e.reported_at + least(c.next_hold, b.open_for / 5);
        elsif not e.is_polled then
            c.credit := c.credit / 2;
            c.probe_at := e.reported_at + coalesce(c.next_hold, b.open_for);
        else
            -- For a table the wait for a poll was already a hold, and a second would cost a whole round, so the hold
            -- runs from the last probe. The credit is halved only until the streak has reached the threshold.
            c.credit := c.credit / case when c.streak - e.calls < b.failures then 2 else 1 end;
            c.probe_at := greatest(c.probe_at, c.probed_at + coalesce(c.next_hold, b.open_for));
        end if;
        -- Until the next success, each hold is longer than the last. A null next_hold becomes open_for.
        c.next_hold := least(c.next_hold * 1.3, b.open_for);
        c.troubled_at := e.reported_at;
    end if;
    return c;
end;
$$;

-- Returns a circuit as it is after a provider has answered with Retry-After. The circuit holds for that long, and then
-- begins a new cycle, which is the time from the end of one hold to the end of the next. The successes of the last
-- cycle become the ceiling, which is how many tasks may start in the new one, besides probes.
create or replace function mend._apply_retry_after(c mend._circuit, retry_after interval, now timestamptz)
returns mend._circuit
language plpgsql immutable as $$
begin
    -- One mistaken header must not stop a queue for long. If the wait really is longer, a probe will be refused again.
    retry_after := least(retry_after, '1 hour');
    -- A provider that refills its allowance a little at a time asks for short waits, and would refuse one call in every
    -- few. So the hold is lengthened, at most to twice the last cycle or a minute, while that yields more successes.
    -- The aim is about 25 calls a cycle, and above that the hold shrinks again.
    if retry_after <= '2 s' and c.cycle_successes > 0 and c.ceiling is not null then
        if c.cycle_successes >= 25 then
            retry_after := greatest(retry_after, c.cycle * least(25.0 / c.cycle_successes, 0.9));
        elsif c.cycle_successes > c.ceiling or c.cycle <= '3 s' then
            retry_after := greatest(retry_after, least(c.cycle * least(25.0 / c.cycle_successes, 2), '1 minute'));
        end if;
        -- The provider refills less in a shorter cycle, so the next ceiling is scaled down with it.
        c.cycle_successes := ceil(c.cycle_successes * least(
            date_part('epoch', now + retry_after - c.cycle_at) / date_part('epoch', c.cycle), 1))::integer;
    end if;

    c.probe_at := now + retry_after;
    c.ceiling := nullif(c.cycle_successes, 0);
    c.cycle := greatest(c.probe_at - c.cycle_at, '1 s');
    c.cycle_at := c.probe_at;
    c.cycle_starts := 0;
    c.cycle_successes := 0;
    c.credit := coalesce(c.ceiling, 0);
    return c;
end;
$$;

-- Whether a task that a circuit admitted spends no attempt on a failure of this class.
create or replace function mend._is_excused(circuit bigint, class text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._circuit c where c.circuit_id = circuit and not mend._is_tasks_fault(c, class));
end;
$$;

-- Whether a failure behind a circuit is the task's own fault, and so says nothing about the dependency.
--
-- An `unknown` error may be an outage or a bug, but a bug stays with its task. So once tasks have repeated such a
-- failure three times while others succeed, and none of them has recovered, `unknown` errors are taken for bugs.
create or replace function mend._is_tasks_fault(c mend._circuit, class text) returns boolean
language sql immutable as $$
    select class = 'permanent' or (class = 'unknown' and coalesce(c.repeated_unknowns >= 3, false));
$$;
