-- How many of `wanted` may start at one gate now; null for any number. `starting` have been let through by this
-- call and are not yet running. With `is_taking`, the answer holds until the transaction ends.
create or replace function mend._room_at(gate mend._gate, wanted integer, starting bigint[], is_taking boolean)
returns mend._room
language plpgsql as $$
declare
    room mend._room;
    budget mend._retry_budget;
begin
    case gate.kind
        when 'pause' then
            perform from mend._pause p where p.queue_id = gate.id and p.scope = gate.part and p.paused_at is not null;
            if found then
                room := row(0, 'infinity', false, null)::mend._room;
            end if;
            -- A `resume` must find whoever joins the line. If one is under way, they will soon be looked at again.
            if found and is_taking and not gate.is_wide then
                perform from mend._pause p
                where p.queue_id = gate.id and p.scope = gate.part and p.paused_at is not null
                for share skip locked;
                room.opens_at := case when found then room.opens_at else mend.now() end;
            end if;
        when 'budget' then
            select * into budget from mend._retry_budget b where b.queue_id = gate.id and b.scope = gate.part;
            -- A standby cannot read the counts, which are unlogged.
            if found and not pg_is_in_recovery() then
                room.opens_at := mend.now();
                room.slots := least(greatest(
                    case when is_taking then mend._retry_room(budget, wanted) else mend._retries_left(budget) end, 0
                ), wanted)::integer;
            end if;
        when 'circuit' then
            room := mend._circuit_room(gate.id, starting, is_locked => false);
            -- A claim that can only be refused takes no lock.
            if is_taking and (room.slots > 0 or exists (select from mend._echo e where e.circuit_id = gate.id)) then
                room := case when mend._take_turn(gate) then mend._circuit_room(gate.id, starting, is_locked => true)
                    else row(0, mend.now(), false, null)::mend._room end;
            end if;
        when 'limit' then
            room := mend._limit_room(gate.id, gate.part, wanted, starting);
            if is_taking and (room.slots > 0 or mend._expire_slots(gate)) then
                room := case when mend._take_turn(gate) then mend._limit_room(gate.id, gate.part, wanted, starting)
                    else row(0, mend.now(), false, null)::mend._room end;
            end if;
    end case;
    room.gate := gate;
    return room;
end;
$$;
