-- Whether a task that a circuit let through is spared an attempt for this failure.
create or replace function mend._is_excused(circuit bigint, class text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._circuit c where c.circuit_id = circuit and not mend._is_tasks_fault(c, class));
end;
$$;
