-- The one question that every door asks: how many of `wanted` may start now, past all these gates?
-- The answer is that of the tightest, and holds until the transaction ends.
create or replace function mend._room(gates mend._gate[], wanted integer, starting bigint[] default '{}')
returns mend._room
language plpgsql as $$
declare
    tightest mend._room := row(wanted, null, false, null)::mend._room;
    gate mend._gate;
    room mend._room;
begin
    foreach gate in array gates loop
        room := mend._room_at(gate, tightest.slots, starting, is_taking => true);
        if room.slots < tightest.slots or room.slots = tightest.slots and room.is_probing then
            tightest := room;
        end if;
        exit when tightest.slots = 0;
    end loop;
    return tightest;
end;
$$;
