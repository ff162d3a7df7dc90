-- Puts right what the failure path leaves undone rather than wait for a lock: files tasks whose incident
-- is missing or has closed, and closes incidents that are empty. Returns how many of both.
create or replace function mend._tend_incidents(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    batch record;
    total integer := 0;
begin
    for batch in
        -- Hops from each incident to the next, so the cost is not that of every dead letter.
        with recursive in_use (incident_id) as (
            select -1::bigint
            union all
            select (select min(m.incident_id) from mend._incident_task m where m.incident_id > u.incident_id)
            from in_use u
            where u.incident_id is not null
        ),
        strays as (
            select t.task_id, t.queue_id
            from in_use u
            cross join lateral (
                select s.task_id, s.queue_id from mend._task s
                where s.task_id = any (array(
                        select m.task_id from mend._incident_task m where m.incident_id = u.incident_id))
                    and s.incident_id = u.incident_id and mend._is_open(s.state)
                    and coalesce(s.queue_id = only_queue, true) and mend._covers(scopes, s.org, s.site)
                for update skip locked
            ) t
            where not exists (
                select from mend._incident i where i.incident_id = u.incident_id and i.closed_at is null offset 0
            )
            limit most
        )
        select s.queue_id, array_agg(s.task_id) as task_ids from strays s group by s.queue_id
    loop
        perform mend._join_incidents(mend._queue_by_id(batch.queue_id), batch.task_ids);
        total := total + cardinality(batch.task_ids);
    end loop;

    return total + mend._close_empty_incidents(array(
        select i.incident_id from mend._incident i
        where i.closed_at is null and coalesce(i.queue_id = only_queue, true) and mend._covers(scopes, i.org, null)));
end;
$$;
