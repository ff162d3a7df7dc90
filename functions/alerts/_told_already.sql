-- Of the alerts that a worker of all orgs has claimed, those whose reader has had a page about the same cause in
-- another org, when it had over a tenth of its size. Each incident remembers its pages, for the next org to be hit.
create or replace function mend._told_already(alert_ids bigint[]) returns bigint[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    a record;
    cover mend._incident;
    told bigint[] := array[]::bigint[];
begin
    if '' <> all (mend._require_scopes('worker')) then
        return told;
    end if;

    for a in
        with alerts as materialized (
            select t.task_id, t.payload, i.incident_id, array[i.queue_id::text, i.fingerprint, i.step] as cause
            from mend._task t
            join mend._incident i on i.incident_id = any (array[mend._incident_of_alert(t.payload)])
            -- A reminder has no key, and is always news.
            where t.task_id = any (alert_ids) and t.queue_id = 0 and t.key is not null and i.org is not null
                and not (mend._ladder_for(i.queue_id, i.org, i.site)).is_orgs_own
            for no key update of i skip locked
        ),
        causes as materialized (
            select c.cause, (
                select count(*) from mend._same_cause(c.id) s
                join mend._incident_task m on m.incident_id = any (array[s.incident_id])
            ) as tasks
            from (select s.cause, min(s.incident_id) as id from alerts s group by 1) c
        )
        select * from alerts join causes using (cause)
    loop
        select s.* into cover
        from mend._same_cause(a.incident_id) s
        join mend._task p on p.task_id = any (s.page_ids)
        where s.incident_id <> a.incident_id and a.tasks < 10 * s.paged_tasks and p.state = 'succeeded'
            and mend._reader_of_alert(p.payload) = mend._reader_of_alert(a.payload)
        limit 1;
        if found then
            told := told || a.task_id;
            -- Whoever acknowledged that page is on this too.
            update mend._incident i
            set folded_into = cover.incident_id, acknowledged_tasks = coalesce(i.acknowledged_tasks, a.tasks),
                acknowledged_at = coalesce(i.acknowledged_at, cover.acknowledged_at),
                acknowledged_by = coalesce(i.acknowledged_by, cover.acknowledged_by)
            where i.incident_id = a.incident_id;
            perform mend._look_again(array[a.incident_id]);
        else
            update mend._incident i
            set page_ids = array_remove(i.page_ids, a.task_id) || a.task_id, paged_tasks = a.tasks, folded_into = null
            where i.incident_id = a.incident_id;
        end if;
    end loop;
    return told;
end;
$$;
