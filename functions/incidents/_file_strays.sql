-- Files the tasks that are listed in an incident which has closed, or in none yet. Returns how many.
create or replace function mend._file_strays(incident bigint, scopes text[], most integer, only_queue bigint)
returns integer
language plpgsql as $$
declare
    batch record;
    total integer := 0;
begin
    for batch in
        select s.queue_id, array_agg(s.task_id) as task_ids
        from (
            select t.task_id, t.queue_id from mend._incident_task m
            cross join lateral (
                select x.task_id, x.queue_id from mend._task x
                where x.task_id = m.task_id and x.incident_id = incident and mend._is_open(x.state)
                    and coalesce(x.queue_id = only_queue, true) and mend._covers(scopes, x.org, x.site)
                for update skip locked
            ) t
            where m.incident_id = incident
            limit most
        ) s
        group by s.queue_id
    loop
        perform mend._join_incidents(mend._queue_by_id(batch.queue_id), batch.task_ids);
        total := total + cardinality(batch.task_ids);
    end loop;
    return total;
end;
$$;
