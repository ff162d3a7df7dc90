-- Raises an alert about queue `q`. An alert that fails raises none, or one outage would feed itself.
-- The poller's own stalls are about no queue, and come under that of the alerts.
create or replace function mend._alert(
    kind text,
    q mend._queue,
    for_org text,
    for_site text,
    task_owner text,
    summary text,
    detail jsonb,
    alert_key text default null
) returns void
language plpgsql as $$
declare
    alerts mend._queue := mend._alerts_queue();
    owner constant text := coalesce(task_owner, q.owner);
    targets constant text[] := (mend._ladder_for(q.queue_id, for_org, for_site)).targets;
begin
    if q.queue_id = alerts.queue_id and kind not like 'stall%' or cardinality(targets) = 0 then
        return;
    end if;

    alerts.org := for_org;
    alerts.site := for_site;
    perform mend._insert_tasks(alerts, array[
        jsonb_build_object(
            'kind', kind, 'queue', q.name, 'org', for_org, 'site', for_site, 'owner', owner, 'target', 'owner',
            'summary', format('%s: %s', case when q.queue_id = 0 then 'pg_mend' else q.name end, summary)
                || coalesce(': ' || mend._headline(detail ->> 'message', detail ->> 'error_type'), '')
        ) || detail
    ], alert_key, task_owner => owner);
    perform mend._wake(alerts);
end;
$$;
