-- Notes that locked tasks have been let through a locked circuit. Those past what it has earned are its probes.
create or replace function mend._pass_circuit(id bigint, ids bigint[], starting bigint[]) returns void
language plpgsql as $$
declare
    c mend._circuit;
    earned integer;
begin
    select * into c from mend._circuit s where s.circuit_id = id and s.forced is null;
    if not found then
        return;
    end if;

    earned := least(greatest(least(c.credit, c.ceiling - c.cycle_starts), 0), cardinality(ids));
    if earned < cardinality(ids) then
        c.probe_ids := mend._live_probes(
            c, (select b.open_for from mend._breaker b where b.breaker_id = c.breaker_id), starting
        ) || ids[earned + 1:];
        c.probed_at := mend.now();
        c.probes_sent := c.probes_sent + 1;
    end if;
    update mend._circuit s
    set credit = s.credit - earned, cycle_starts = s.cycle_starts + cardinality(ids),
        probe_ids = c.probe_ids, probed_at = c.probed_at, probes_sent = c.probes_sent
    where s.circuit_id = id;
    perform mend._mark_probes(ids, id);
end;
$$;
