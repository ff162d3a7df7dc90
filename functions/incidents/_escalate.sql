-- Takes a locked incident up one level, and alerts that level's target. With an empty ladder it stays where it is.
create or replace function mend._escalate(i mend._incident) returns void
language plpgsql as $$
declare
    ladder constant record := mend._ladder_for(i.queue_id, i.org, i.site);
    targets constant text[] := ladder.targets;
    next_rung constant integer := mend._next_rung(i, targets);
begin
    update mend._incident s
    set level = i.level + (next_rung is not null)::integer, rung = next_rung, target = targets[next_rung],
        escalated_at = mend.now(), acknowledged_at = null, acknowledged_by = null
    where s.incident_id = i.incident_id
    returning * into i;
    -- Also at the top of the ladder, which may be getting longer in another transaction.
    perform mend._look_again(array[i.incident_id], i.escalated_at + ladder.after);

    perform mend._alert_of_incident(i, case
        when i.level > 2 then 'is escalated to ' || i.target
        when i.regression then 'is open, for a cause seen before'
        else 'is open'
    end, format('incident %s level %s', i.incident_id, i.level));
end;
$$;
