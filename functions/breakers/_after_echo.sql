-- A circuit after one piece of news: the slow start.
--
-- Each start uses up one credit, and each success earns two, so what is under way doubles while all goes well and
-- settles near what the dependency can serve when it does not. When the credit runs out, or a streak of failures
-- would have tripped the breaker, it is halved and the circuit holds for a while.
create or replace function mend._after_echo(c mend._circuit, b mend._breaker, e mend._echo) returns mend._circuit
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
        if e.heard_at < c.cycle_at then
            c.ceiling := coalesce(c.ceiling, 0) + e.calls;
        else
            c.cycle_successes := c.cycle_successes + e.calls;
        end if;
        if e.was_suspect then
            c.suspects := null;
        end if;
        return c;
    end if;

    -- A table's own worker does not ask first. Its failures cost no credit, but they show that the trouble goes on.
    if not e.was_admitted and e.retry_after is null then
        c.streak := c.streak + e.calls;
        c.troubled_at := case when c.streak >= b.failures then e.heard_at else c.troubled_at end;
        return c;
    end if;

    if e.class = 'unknown' and e.was_suspect and c.has_answered then
        c.suspects := c.suspects + e.calls;
    end if;
    if mend._is_tasks_fault(c, e.class) then
        c.credit := least(c.credit + case when c.has_answered then 2 * e.calls else 0 end, 100000);
        -- A batch of bugs that outlasted the circuit would open another.
        if e.class = 'unknown' then
            c.streak := c.streak + e.calls;
            c.troubled_at := case when c.streak >= b.failures then e.heard_at else c.troubled_at end;
        end if;
        return c;
    end if;

    c.streak := c.streak + e.calls;
    c.has_relapsed := c.has_answered;
    if c.probe_at > e.heard_at then
        -- The rest of a round that has already been answered.
        c.probe_at := greatest(c.probe_at, e.heard_at + least(coalesce(e.retry_after, '0'), '1 hour'));
    elsif e.retry_after is not null then
        c := mend._heed(c, e.retry_after, e.heard_at);
        c.troubled_at := e.heard_at;
    elsif c.credit = 0 or c.streak >= b.failures then
        if e.is_in_order and e.class = 'unknown' and not e.was_suspect then
            -- A sweep cannot probe past a batch of buggy rows, so it goes through them faster.
            c.credit := c.credit / 2;
            c.probe_at := e.heard_at + least(c.next_hold, b.open_for / 5);
        elsif not e.is_polled then
            c.credit := c.credit / 2;
            c.probe_at := e.heard_at + coalesce(c.next_hold, b.open_for);
        else
            -- The wait for a poll has been a hold already, and a second would cost a whole round.
            c.credit := c.credit / case when c.streak - e.calls < b.failures then 2 else 1 end;
            c.probe_at := greatest(c.probe_at, c.probed_at + coalesce(c.next_hold, b.open_for));
        end if;
        c.next_hold := least(c.next_hold * 1.3, b.open_for);
        c.troubled_at := e.heard_at;
    end if;
    return c;
end;
$$;
