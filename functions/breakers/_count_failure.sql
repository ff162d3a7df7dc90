create or replace function mend._count_failure(q mend._queue, b mend._breaker, for_org text, n integer, probing bigint)
returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    lane constant text := coalesce(for_org, '');
    c record;
begin
    select s.circuit_id, s.forced into c
    from mend._circuit s
    where s.breaker_id = b.breaker_id and coalesce(s.org, '') = lane;
    if found then
        if c.circuit_id = probing and c.forced is null and mend._try_circuit(probing) then
            update mend._circuit s set probe_at = moment + b.open_for where s.circuit_id = probing and s.forced is null;
        end if;
        return;
    end if;

    loop
        update mend._tally t
        set failures = t.failures + n,
            failure_ticks = (array_fill(nextval('mend._tick'), array[n]) || t.failure_ticks)[1:1000]
        where (t.meter_id, t.org, t.bucket, t.backend)
            = (b.breaker_id, lane, mend._bucket(b.sample_window, moment), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(b.breaker_id, lane, b.sample_window, moment);
    end loop;
    if not mend._has_tripped(b, lane, since => moment - b.sample_window) then
        return;
    end if;

    -- If the breaker is locked, another failure is opening it.
    perform from mend._breaker s where s.breaker_id = b.breaker_id for no key update skip locked;
    if found and not exists (
        select from mend._circuit s where s.breaker_id = b.breaker_id and s.org is null and s.forced = 'closed'
    ) then
        perform mend._open_circuit(q, b, for_org, moment + b.open_for);
    end if;
end;
$$;
