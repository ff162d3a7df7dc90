-- Audits an action on tasks, in one entry for each queue, org and site, since each has its own readers.
create or replace function mend._log_tasks(action text, ids bigint[], reason text, detail jsonb default null)
returns void
language plpgsql as $$
declare
    part record;
    q mend._queue;
begin
    for part in
        select t.queue_id, t.org, t.site, t.incident_id, array_agg(t.task_id order by t.task_id) as task_ids
        from mend._task t
        where t.task_id = any (ids)
        group by t.queue_id, t.org, t.site, t.incident_id
    loop
        q := mend._queue_by_id(part.queue_id);
        q.org := part.org;
        q.site := part.site;
        perform mend._log(action, q, reason, detail, part.task_ids, part.incident_id);
    end loop;
end;
$$;
