-- One redrive for each queue among these locked tasks, with its first release made at once. Returns their ids.
create or replace function mend._start_redrives(
    ids bigint[], canaries integer, rate integer, only_within interval default null
) returns bigint[]
language plpgsql as $$
declare
    part record;
    r mend._redrive;
    started bigint[] := array[]::bigint[];
begin
    for part in
        select
            t.queue_id, array_agg(t.task_id) as task_ids,
            case when count(distinct coalesce(t.org, '')) = 1 then min(t.org) end as org,
            case when count(distinct mend._scope(t.org, t.site)) = 1 then min(t.site) end as site
        from mend._task t
        where t.task_id = any (ids)
        group by t.queue_id
    loop
        insert into mend._redrive (queue_id, org, site, canary, per_minute, started_at, started_by, within)
        values (part.queue_id, part.org, part.site, canaries, rate, mend.now(), mend._actor(), only_within)
        returning * into r;

        insert into mend._redriven (redrive_id, task_id, queue_id, org, site)
        select r.redrive_id, t.task_id, t.queue_id, t.org, t.site
        from mend._task t
        where t.task_id = any (part.task_ids)
        on conflict do nothing;

        perform mend._advance_redrive(r, null);
        started := started || r.redrive_id;
    end loop;
    return started;
end;
$$;
