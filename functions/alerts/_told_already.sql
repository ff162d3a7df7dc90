-- Of the alerts that a worker of all orgs has claimed, those whose reader has had a page about the same cause in
-- another org. Each of the incidents remembers its page, for the next org that the cause reaches.
create or replace function mend._told_already(alert_ids bigint[]) returns bigint[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    a record;
    earlier bigint;
    told bigint[] := array[]::bigint[];
begin
    if '' <> all (mend._require_scopes('worker')) then
        return told;
    end if;

    for a in
        select t.task_id, t.payload, i.incident_id
        from mend._task t
        join mend._incident i on i.incident_id = any (array[mend._incident_of_alert(t.payload)])
        -- A reminder has no key, and is always news.
        where t.task_id = any (alert_ids) and t.queue_id = 0 and t.key is not null and i.org is not null
            and not (mend._ladder_for(i.queue_id, i.org, i.site)).is_orgs_own
        for no key update of i skip locked
    loop
        select p.task_id into earlier
        from mend._same_cause(a.incident_id) s
        join mend._task p on p.task_id = any (array[s.page_id])
        where s.incident_id <> a.incident_id and p.state = 'succeeded'
            and mend._reader_of_alert(p.payload) = mend._reader_of_alert(a.payload)
        limit 1;
        if found then
            told := told || a.task_id;
        end if;
        update mend._incident i set page_id = coalesce(earlier, a.task_id) where i.incident_id = a.incident_id;
    end loop;
    return told;
end;
$$;
