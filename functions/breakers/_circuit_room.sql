-- How many may start behind a circuit: what its credit and its provider's ceiling allow, or else its probes.
create or replace function mend._circuit_room(id bigint, starting bigint[], is_locked boolean) returns mend._room
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    c mend._circuit;
    b mend._breaker;
    room mend._room;
    earned integer;
begin
    if is_locked then
        c := mend._tend_circuit(id);
    else
        select * into c from mend._circuit s where s.circuit_id = id;
    end if;
    if c.circuit_id is null or c.forced = 'closed' then
        return room;
    elsif c.probe_at > moment then
        return row(0, c.probe_at, false, null)::mend._room;
    end if;

    select * into b from mend._breaker s where s.breaker_id = c.breaker_id;
    earned := greatest(least(c.credit, c.ceiling - c.cycle_starts), 0);
    room.is_probing := earned = 0;
    room.opens_at := moment;
    room.slots := earned;
    -- Past its ceiling, one call finds out whether the provider has more to give.
    if earned = 0 or earned < c.credit then
        room.slots := earned + greatest(b.probes - cardinality(mend._live_probes(c, b.open_for, starting)), 0);
    end if;
    return room;
end;
$$;
