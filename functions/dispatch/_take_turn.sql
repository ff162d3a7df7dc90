-- Locks the count of a circuit or a limit, which is what keeps it exact. Returns false after a short wait for
-- another transaction, and then the caller starts nothing there.
create or replace function mend._take_turn(gate mend._gate) returns boolean
language plpgsql set lock_timeout = '100ms' as $$
begin
    if gate.kind = 'circuit' then
        perform from mend._circuit c where c.circuit_id = gate.id for no key update skip locked;
    else
        perform from mend._meter m where m.limit_id = gate.id and m.part = gate.part for no key update skip locked;
    end if;
    if found then
        return true;
    end if;

    begin
        if gate.kind = 'circuit' then
            perform from mend._circuit c where c.circuit_id = gate.id for no key update;
        else
            insert into mend._meter as m (limit_id, part) values (gate.id, gate.part)
            on conflict (limit_id, part) do update set started = m.started;
        end if;
    exception when lock_not_available or deadlock_detected or foreign_key_violation then
        return false;
    end;
    return true;
end;
$$;
