-- The open circuits in front of a queue, or of one of its steps, each with the scope it holds. Widest first.
create or replace function mend._holds(queue bigint, for_step text) returns mend._hold[]
language plpgsql stable as $$
begin
    -- Nearly always there is no outage anywhere, and this is the cheapest way to learn that.
    perform from mend._circuit c where c.breaker_id > 0 limit 1;
    if not found then
        return array[]::mend._hold[];
    end if;

    return array(
        select row(c.circuit_id, mend._scope(coalesce(g.org, c.org), g.site), c.probe_at, b.open_for)::mend._hold
        from mend._guard g
        join mend._breaker b on b.breaker_id = g.breaker_id
        join mend._circuit c on c.breaker_id = g.breaker_id
        where g.queue_id = queue and g.step is not distinct from for_step
            and c.forced is distinct from 'closed' and coalesce(c.org = g.org, true)
        order by c.org nulls first, g.org nulls first, g.site nulls first
    );
end;
$$;
