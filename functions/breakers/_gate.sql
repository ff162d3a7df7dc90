-- How many calls may start now for one step, org and site: null for any number. If `circuit_id` is set,
-- they are its probes. A task that already probes a circuit is not held by it.
create or replace function mend._gate(
    q mend._queue,
    for_step text,
    for_org text,
    for_site text,
    probing bigint,
    out slots integer,
    out circuit_id bigint,
    out ask_again_at timestamptz
)
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    hold mend._hold;
begin
    if not q.has_breakers then
        return;
    end if;

    foreach hold in array mend._holds(q.queue_id, for_step) loop
        continue when hold.circuit_id = probing or not mend._covers(array[hold.scope], for_org, for_site);
        if hold.probe_at > moment then
            slots := 0;
            ask_again_at := least(hold.probe_at, moment + hold.open_for);
            return;
        elsif circuit_id is null then
            circuit_id := hold.circuit_id;
            ask_again_at := moment + hold.open_for;
        end if;
    end loop;

    if circuit_id is not null then
        slots := mend._probe_slots(circuit_id);
    end if;
end;
$$;
