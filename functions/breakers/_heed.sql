-- A circuit after a provider has said Retry-After. It holds for that long, and afterwards starts no more in one
-- cycle than succeeded in the last, besides its probes.
create or replace function mend._heed(c mend._circuit, retry_after interval, moment timestamptz) returns mend._circuit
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
            date_part('epoch', moment + retry_after - c.cycle_at) / date_part('epoch', c.cycle), 1))::integer;
    end if;

    c.probe_at := moment + retry_after;
    c.ceiling := nullif(c.cycle_successes, 0);
    c.cycle := greatest(c.probe_at - c.cycle_at, '1 s');
    c.cycle_at := c.probe_at;
    c.cycle_starts := 0;
    c.cycle_successes := 0;
    c.credit := coalesce(c.ceiling, 0);
    return c;
end;
$$;
