-- Ends the outages that are over, which no claim may come to notice. Returns how many.
create or replace function mend._tend_circuits(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    id bigint;
    ended integer := 0;
begin
    for id in
        select c.circuit_id from mend._circuit c
        where c.breaker_id > 0 and c.forced is null and mend._reaches(scopes, c.org, c.site)
            and (
                c.credit > 0 and c.troubled_at <= moment - interval '8 minutes'
                or exists (select from mend._echo e where e.circuit_id = c.circuit_id offset 0))
            and (only_queue is null
                or exists (select from mend._guard g where g.queue_id = only_queue and g.breaker_id = c.breaker_id))
        for no key update skip locked
    loop
        ended := ended + ((mend._tend_circuit(id)).circuit_id is null)::integer;
    end loop;

    -- News that came just as its circuit closed.
    delete from mend._echo e
    where e.circuit_id > 0 and not exists (select from mend._circuit c where c.circuit_id = e.circuit_id offset 0);
    return ended;
end;
$$;
