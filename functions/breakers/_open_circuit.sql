-- Opens a locked breaker, for everyone or for one org, and alerts if it was closed.
create or replace function mend._open_circuit(q mend._queue, b mend._breaker, for_org text, first_probe_at timestamptz)
returns void
language plpgsql as $$
declare
    id bigint;
begin
    insert into mend._circuit (breaker_id, org, opened_at, opened_in, probe_at)
    values (b.breaker_id, for_org, mend.now(), pg_current_xact_id(), first_probe_at)
    on conflict do nothing
    returning circuit_id into id;

    if found then
        perform mend._alert('breaker_opened', q, for_org, b.site, null,
            format('Breaker %s is open, and work behind it waits', b.name), jsonb_build_object('breaker', b.name),
            format('outage %s', id));
    end if;
end;
$$;
