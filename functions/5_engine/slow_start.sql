-- A circuit after one piece of news: the slow start.
--
-- Each start uses up one credit, and each success earns two, so what is under way doubles while all goes well and
-- settles near what the dependency can serve when it does not. When the credit runs out, or a streak of failures
-- would have tripped the breaker, it is halved and the circuit holds for a while.
create or replace function mend._apply_event(c mend._circuit, b mend._breaker, e mend._circuit_event) returns mend._circuit
language plpgsql immutable as $$
begin
    if e.class is null then
        -- A table's rounds take a poll each, so until something fails it goes tenfold.
        c.credit := least(c.credit + e.calls * case when e.is_polled and not c.has_relapsed then 10 else 2 end, 100000);
        c.streak := 0;
        c.has_answered := true;
        -- It has just shown that it is there, so the next hold is short.
        c.next_hold := b.open_for / 120;
        -- One that arrives during a hold was started in the cycle before.
        if e.reported_at < c.cycle_at then
            c.ceiling := coalesce(c.ceiling, 0) + e.calls;
        else
            c.cycle_successes := c.cycle_successes + e.calls;
        end if;
        if e.follows_unknown then
            c.repeated_unknowns := null;
        end if;
        return c;
    end if;

    -- A table's own worker does not ask first. Its failures cost no credit, but they show that the trouble goes on.
    if not e.was_admitted and e.retry_after is null then
        c.streak := c.streak + e.calls;
        c.troubled_at := case when c.streak >= b.failures then e.reported_at else c.troubled_at end;
        return c;
    end if;

    if e.class = 'unknown' and e.follows_unknown and c.has_answered then
        c.repeated_unknowns := c.repeated_unknowns + e.calls;
    end if;
    if mend._is_tasks_fault(c, e.class) then
        c.credit := least(c.credit + case when c.has_answered then 2 * e.calls else 0 end, 100000);
        -- A batch of bugs that outlasted the circuit would open another.
        if e.class = 'unknown' then
            c.streak := c.streak + e.calls;
            c.troubled_at := case when c.streak >= b.failures then e.reported_at else c.troubled_at end;
        end if;
        return c;
    end if;

    c.streak := c.streak + e.calls;
    c.has_relapsed := c.has_answered;
    if c.probe_at > e.reported_at then
        -- The rest of a round that has already been answered.
        c.probe_at := greatest(c.probe_at, e.reported_at + least(coalesce(e.retry_after, '0'), '1 hour'));
    elsif e.retry_after is not null then
        c := mend._apply_retry_after(c, e.retry_after, e.reported_at);
        c.troubled_at := e.reported_at;
    elsif c.credit = 0 or c.streak >= b.failures then
        if e.is_swept and e.class = 'unknown' and not e.follows_unknown then
            -- A sweep cannot probe past a batch of buggy rows, so it goes through them faster.
            c.credit := c.credit / 2;
            c.probe_at := e.reported_at + least(c.next_hold, b.open_for / 5);
        elsif not e.is_polled then
            c.credit := c.credit / 2;
            c.probe_at := e.reported_at + coalesce(c.next_hold, b.open_for);
        else
            -- The wait for a poll has been a hold already, and a second would cost a whole round.
            c.credit := c.credit / case when c.streak - e.calls < b.failures then 2 else 1 end;
            c.probe_at := greatest(c.probe_at, c.probed_at + coalesce(c.next_hold, b.open_for));
        end if;
        c.next_hold := least(c.next_hold * 1.3, b.open_for);
        c.troubled_at := e.reported_at;
    end if;
    return c;
end;
$$;

-- A circuit after a provider has said Retry-After. It holds for that long, and afterwards starts no more in one
-- cycle than succeeded in the last, besides its probes.
create or replace function mend._apply_retry_after(c mend._circuit, retry_after interval, now timestamptz) returns mend._circuit
language plpgsql immutable as $$
begin
    -- One mistaken header must not stop a queue for long. A probe will be told again.
    retry_after := least(retry_after, '1 hour');
    -- A provider that refills a little at a time would refuse one call in every few. So the hold grows while that
    -- yields more, to about 25 calls a cycle.
    if retry_after <= '2 s' and c.cycle_successes > 0 and c.ceiling is not null then
        if c.cycle_successes >= 25 then
            retry_after := greatest(retry_after, c.cycle * least(25.0 / c.cycle_successes, 0.9));
        elsif c.cycle_successes > c.ceiling or c.cycle <= '3 s' then
            retry_after := greatest(retry_after, least(c.cycle * least(25.0 / c.cycle_successes, 2), '1 minute'));
        end if;
        -- Less refills in a shorter cycle.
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

-- Whether a task that a circuit let through is spared an attempt for this failure.
create or replace function mend._is_excused(circuit bigint, class text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._circuit c where c.circuit_id = circuit and not mend._is_tasks_fault(c, class));
end;
$$;

-- Whether a failure behind a circuit is the task's own, and so says nothing of the dependency.
--
-- An `unknown` error may be either. A bug stays with its task: so once three tasks have failed that way twice while
-- others succeed, and none has recovered, those errors are taken for bugs.
create or replace function mend._is_tasks_fault(c mend._circuit, class text) returns boolean
language sql immutable as $$
    select class = 'permanent' or (class = 'unknown' and coalesce(c.repeated_unknowns >= 3, false));
$$;
