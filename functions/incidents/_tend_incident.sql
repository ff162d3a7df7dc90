-- Closes a locked, open incident, ends its acknowledgement or escalates it, whichever is due, and names what it did.
-- Otherwise it sets the alarm for the next time at which one of them could be.
create or replace function mend._tend_incident(i mend._incident) returns text
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    ladder constant record := mend._ladder_for(i.queue_id, i.org, i.site);
    news text;
    due_at timestamptz;
begin
    if not mend._has_open_task(i.incident_id) then
        return case when mend._close_empty_incidents(array[i.incident_id]) = 1 then 'incidents_tended' end;
    end if;

    news := mend._news_since_told(i, ladder.acknowledged_for);
    due_at := case
        when news is not null then moment
        when i.acknowledged_at is not null then i.acknowledged_at + ladder.acknowledged_for
        when mend._next_rung(i, ladder.targets) is null then null
        when i.target is null then moment
        else i.escalated_at + ladder.after
    end;
    if due_at is null then
        return null;
    elsif due_at > moment or not mend._is_waiting_for_a_person(i.incident_id) then
        perform mend._look_again(array[i.incident_id], case when due_at > moment then due_at else moment + '1 min' end);
        return null;
    elsif news is null then
        perform mend._escalate(i);
        return 'escalated';
    end if;

    update mend._incident s
    set acknowledged_at = null, acknowledged_by = null, escalated_at = moment, folded_into = null
    where s.incident_id = i.incident_id;
    if i.target = any (ladder.targets) then
        perform mend._alert_of_incident(i, news), mend._look_again(array[i.incident_id], moment + ladder.after);
    else
        perform mend._escalate(i);
    end if;
    return 'acknowledgements_lapsed';
end;
$$;
