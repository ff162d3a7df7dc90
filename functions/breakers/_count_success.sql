create or replace function mend._count_success(q mend._queue, b mend._breaker, for_org text, n integer, probing bigint)
returns void
language plpgsql as $$
declare
    lane constant text := coalesce(for_org, '');
    c record;
begin
    select s.circuit_id, s.forced, s.probe_at into c
    from mend._circuit s
    where s.breaker_id = b.breaker_id and coalesce(s.org, '') = lane;

    if not found then
        perform mend._tally_successes(b.breaker_id, lane, b.sample_window, n);
    -- A call that was already under way when the breaker opened proves nothing.
    elsif c.forced is null and (c.circuit_id = probing or c.probe_at <= mend.now()) then
        if mend._try_circuit(c.circuit_id) then
            perform mend._close_circuit(q, b, c.circuit_id);
        end if;
    end if;
end;
$$;
