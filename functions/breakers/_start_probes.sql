-- Gives locked tasks the slots that mend._probe_slots found free, and returns them.
create or replace function mend._start_probes(id bigint, ids bigint[]) returns bigint[]
language plpgsql as $$
begin
    if id is not null and ids <> '{}' then
        update mend._circuit c set probe_ids = c.probe_ids || ids, probed_at = mend.now() where c.circuit_id = id;
        perform mend._mark_probes(ids, id);
    end if;
    return ids;
end;
$$;
