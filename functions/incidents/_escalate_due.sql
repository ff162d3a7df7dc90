-- Takes each incident that has waited long enough, unacknowledged, to its next target.
create or replace function mend._escalate_due(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    i mend._incident;
    total integer := 0;
begin
    for i in
        select s.* from mend._incident s
        cross join lateral mend._ladder_for(s.queue_id, s.org, s.site) l
        where s.closed_at is null and s.acknowledged_at is null and mend._covers(scopes, s.org, null)
            and coalesce(s.queue_id = only_queue, true)
            and mend._next_rung(s, l.targets) is not null and (s.target is null or s.escalated_at + l.after <= moment)
            and mend._is_waiting_for_a_person(s.incident_id)
        limit most
        for no key update of s skip locked
    loop
        perform mend._escalate(i);
        total := total + 1;
    end loop;
    return total;
end;
$$;
