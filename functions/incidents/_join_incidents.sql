-- Puts locked tasks in the incident for the cause of their last failure. Each kind of job in a table has its own.
create or replace function mend._join_incidents(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    cause record;
    left_behind bigint[];
begin
    for cause in
        select
            t.org, mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as fingerprint, t.step,
            array_agg(t.task_id order by t.task_id) as task_ids
        from mend._task t
        left join lateral (
            select * from mend._failure s where s.task_id = t.task_id and s.seq = t.failures limit 1
        ) f on true
        where t.task_id = any (ids)
            -- An automatic canary goes back to the incident that it came from, whatever it dies of.
            and (select i.is_on_trial and i.closed_at is null from mend._incident i where i.incident_id = t.incident_id)
                is not true
        group by 1, 2, 3
        order by 1, 2, 3
    loop
        left_behind := left_behind
            || mend._set_incident(cause.task_ids, mend._open_incident(q, cause.fingerprint, cause.task_ids[1]));
    end loop;

    if left_behind <> '{}' then
        perform mend._close_empty_incidents(left_behind);
    end if;
end;
$$;
