create or replace function mend._is_circuit_open(circuit bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._circuit c where c.circuit_id = circuit);
end;
$$;
