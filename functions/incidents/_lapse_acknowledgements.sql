-- Ends the acknowledgements that no longer describe their incident, and tells the same target again. The same goes for
-- an incident that had no page of its own, once the one that stood for it has closed.
create or replace function mend._lapse_acknowledgements(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    lapsed record;
    total integer := 0;
begin
    for lapsed in
        select s as incident, why.news, s.target = any (l.targets) as is_on_ladder
        from mend._incident s
        cross join lateral mend._ladder_for(s.queue_id, s.org, s.site) l
        cross join lateral (
            select case
                when s.folded_into is not null and not exists (
                    select from mend._incident c where c.incident_id = s.folded_into and c.closed_at is null
                ) then format('is still open, though incident %s of its cause has closed', s.folded_into)
                when s.acknowledged_at is null then null
                when s.has_halted then 'is open again, since its redrive has halted'
                when exists (
                    select from mend._incident_task m where m.incident_id = s.incident_id
                    offset 10 * greatest(s.acknowledged_tasks, 1) - 1
                ) then 'has grown tenfold since it was acknowledged'
                when s.acknowledged_at + l.acknowledged_for <= moment
                    then 'is still open, ' || mend._in_words(moment - s.acknowledged_at) || ' after it was acknowledged'
            end as news
        ) why
        where s.closed_at is null and (s.acknowledged_at is not null or s.folded_into is not null)
            and mend._covers(scopes, s.org, null) and coalesce(s.queue_id = only_queue, true)
            and why.news is not null and mend._is_waiting_for_a_person(s.incident_id)
        limit most
        for no key update of s skip locked
    loop
        update mend._incident s
        set acknowledged_at = null, acknowledged_by = null, escalated_at = moment, folded_into = null
        where s.incident_id = (lapsed.incident).incident_id;
        if lapsed.is_on_ladder then
            perform mend._alert_of_incident(lapsed.incident, lapsed.news);
        else
            perform mend._escalate(lapsed.incident);
        end if;
        total := total + 1;
    end loop;
    return total;
end;
$$;
