-- Brings a locked circuit up to date with its news and the time. Returns it, or null if the outage is over.
create or replace function mend._tend_circuit(id bigint) returns mend._circuit
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    was mend._circuit;
    c mend._circuit;
    b mend._breaker;
    news mend._echo[];
    e mend._echo;
begin
    select * into was from mend._circuit s where s.circuit_id = id;
    if not found or was.forced is not null then
        return was;
    end if;
    c := was;
    select * into b from mend._breaker s where s.breaker_id = c.breaker_id;

    with heard as (delete from mend._echo x where x.circuit_id = id returning x)
    select array_agg(h.x order by (h.x).echo_id) into news from heard h;
    -- A poll hears the successes of a round before its failures, and must not grow on them.
    c.has_relapsed := c.has_relapsed
        or c.has_answered and exists (select from unnest(news) n where n.class <> 'permanent' and n.was_admitted);
    foreach e in array coalesce(news, '{}') loop
        c := mend._after_echo(c, b, e);
    end loop;

    -- A whole cycle with no refusal: the provider may allow more.
    if c.ceiling is not null and moment >= c.cycle_at + c.cycle and c.cycle_starts > 0 then
        c.ceiling := case
            when c.cycle_successes > c.ceiling then c.cycle_successes * 1.05 else c.ceiling
        end::integer;
        c.cycle_at := moment;
        c.cycle_starts := 0;
        c.cycle_successes := 0;
    end if;

    if c is distinct from was then
        update mend._circuit s
        set (
            probe_at, credit, streak, next_hold, has_answered, has_relapsed, troubled_at, suspects,
            ceiling, cycle, cycle_at, cycle_starts, cycle_successes
        ) = (
            c.probe_at, c.credit, c.streak, c.next_hold, c.has_answered, c.has_relapsed, c.troubled_at, c.suspects,
            c.ceiling, c.cycle, c.cycle_at, c.cycle_starts, c.cycle_successes
        )
        where s.circuit_id = id;
    end if;

    if c.streak >= b.failures and (c.probe_at > moment or c.troubled_at > was.troubled_at) then
        perform mend._announce(null, b, c, is_open => true);
    -- A dependency that flaps is one outage, which is over only after this long without trouble.
    elsif c.credit > 0 and c.probe_at <= moment and c.troubled_at <= moment - interval '8 minutes' then
        perform mend._announce(null, b, c, is_open => false);
        if mend._is_caught_up(id) then
            perform mend._close_circuit(c);
            return null;
        end if;
    end if;
    return c;
end;
$$;
