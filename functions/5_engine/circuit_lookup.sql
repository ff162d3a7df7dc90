-- Finds a breaker's circuit, for the files that count its calls, gate its tasks and raise its alerts.

-- The circuit of exactly this breaker, org, site and step, or null.
create or replace function mend._circuit_of(breaker bigint, for_org text, for_site text, for_step text)
returns mend._circuit
language plpgsql stable as $$
declare
    circuit record;
begin
    -- There is nearly always no circuit, so the row is read as one value, which is cheaper to set up.
    select c as whole into circuit from mend._circuit c
    where (c.breaker_id, coalesce(c.org, ''), coalesce(c.site, ''), coalesce(c.step, ''))
        = (breaker, coalesce(for_org, ''), coalesce(for_site, ''), coalesce(for_step, ''));
    return circuit.whole;
end;
$$;
