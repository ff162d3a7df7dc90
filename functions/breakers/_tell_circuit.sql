-- Leaves word of calls for a circuit. The next to start work behind it hears that. While only probes go there may
-- be no next for a while, so then it is heard at once, unless someone has the circuit.
create or replace function mend._tell_circuit(q mend._queue, circuit mend._circuit, c mend._call, n integer)
returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    is_polled constant boolean := c.probing is not null and not (mend._door(q)).leases;
begin
    -- A call that the circuit did not let through proves nothing, unless it succeeds once probes are due, fails while
    -- the outage seems over, or is told to wait.
    if circuit.forced is not null or c.probing is null and c.retry_after is null and (
        circuit.probe_at > moment or c.class is not null and (circuit.credit = 0 or c.class = 'permanent')
    ) then
        return;
    end if;

    insert into mend._echo (
        circuit_id, heard_at, calls, class, retry_after, was_suspect, was_admitted, is_polled, is_in_order)
    values (
        circuit.circuit_id, moment, n, c.class, c.retry_after, c.was_suspect is true, c.probing is not null,
        is_polled, (mend._door(q)).has_runs);

    -- A table's successes wait for the poll, which hears the round as a whole.
    if circuit.credit = 0 and not (is_polled and c.class is null) or c.retry_after is not null then
        perform from mend._circuit s where s.circuit_id = circuit.circuit_id for no key update skip locked;
        if found then
            perform mend._tend_circuit(circuit.circuit_id);
        end if;
    end if;
end;
$$;
