create or replace function mend.acknowledge(
    incident_id bigint, note text default null, all_orgs boolean default false
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    id bigint;
    i mend._incident;
begin
    foreach id in array mend._incidents_named(incident_id, all_orgs) loop
        i := mend._incident_for(id);
        update mend._incident s
        set acknowledged_at = mend.now(), acknowledged_by = mend._actor(), has_halted = false,
            acknowledged_tasks = (select count(*) from mend._incident_task m where m.incident_id = id)
        where s.incident_id = id;
        perform mend._log_incident('acknowledge', i, note), mend._look_again(array[id]);
    end loop;
end;
$$;

comment on function mend.acknowledge is
'Says that someone is on it, so that the incident climbs no further by itself. That lapses when it grows tenfold, '
'when its redrive halts, or after 7 days. `all_orgs` takes in the same cause in your other orgs. Role: operator.';
