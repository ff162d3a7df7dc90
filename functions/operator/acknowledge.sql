create or replace function mend.acknowledge(incident_id bigint, note text default null) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    i constant mend._incident := mend._incident_for(incident_id);
begin
    update mend._incident s
    set acknowledged_at = mend.now(), acknowledged_by = mend._actor()
    where s.incident_id = i.incident_id;
    perform mend._log_incident('acknowledge', i, note);
end;
$$;

comment on function mend.acknowledge is
'Says that someone is on it, so that the incident climbs no further by itself. Role: operator.';
