-- Closed tasks with all that hangs from them, and the incidents and redrives that ended as long ago.
create or replace function mend._prune_tasks(queue bigint, before timestamptz, reach mend._reach, most integer)
returns integer
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_by_id(queue);
    -- A sweep's closed task is what keeps its row resting.
    cutoff constant timestamptz := least(
        before,
        case when (mend._door(q)).has_runs then
            mend.now() - (mend._policy_for(q, null, null, q.org, q.site)).delay
        end);
    ids constant bigint[] := array(
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at <= cutoff and mend._is_under(reach, t.org, t.site)
            and not exists (select from mend._doubt d where d.task_id = t.task_id and d.tell_at is not null offset 0)
            -- A canary's success is the evidence that its redrive goes by.
            and not exists (
                select from mend._redrive r join mend._redriven d on d.redrive_id = r.redrive_id
                where r.state = 'releasing' and d.task_id = t.task_id offset 0)
        order by t.closed_at
        limit most
        for update skip locked);
begin
    if ids <> '{}' then
        perform mend._delete_tasks(ids);
    end if;

    delete from mend._incident i
    where i.incident_id = any (array(
        select s.incident_id from mend._incident s
        where s.queue_id = queue and s.closed_at <= cutoff and mend._is_under(reach, s.org, null)
        limit most for update skip locked));

    with ended as (
        delete from mend._redrive r
        where r.redrive_id = (
            select s.redrive_id from mend._redrive s
            where s.queue_id = queue and s.state <> 'releasing'
                and s.started_at <= least(cutoff, mend.now() - interval '24 hours')
                and mend._is_under(reach, s.org, s.site)
            limit 1 for update skip locked)
        returning r.redrive_id
    )
    delete from mend._redriven d where d.redrive_id = (select e.redrive_id from ended e);

    return cardinality(ids);
end;
$$;
