create or replace function mend.escalate(incident_id bigint, note text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    i constant mend._incident := mend._incident_for(incident_id);
begin
    if mend._next_rung(i, (mend._ladder_for(i.queue_id, i.org, i.site)).targets) is null then
        perform mend._wrong_state(
            format(case
                when i.target is null then 'the ladder of incident %s is empty'
                else 'incident %s is already with %L, the last target of its ladder'
            end, incident_id, i.target),
            'Add a target with mend.set_escalation.');
    end if;
    perform mend._escalate(i), mend._log_incident('escalate', i, note);
    return i.level + 1;
end;
$$;

comment on function mend.escalate is
'Takes an incident to the next target now, unacknowledged, and returns its new level. Role: operator.';
