-- The closed tasks that have outlived a retention, oldest first. A sweep's closed task is what keeps its row resting,
-- and a canary's success is the evidence that its redrive goes by.
create or replace function mend._prunable(queue bigint, before timestamptz, reach mend._reach, most integer)
returns bigint[]
language plpgsql stable as $$
declare
    q mend._queue;
begin
    perform from mend._task t where t.queue_id = queue and t.closed_at <= before order by t.closed_at limit 1;
    if not found then
        return array[]::bigint[];
    end if;
    q := mend._queue_by_id(queue);
    if (mend._door(q)).has_runs then
        before := least(before, mend.now() - (mend._policy_for(q, null, null, q.org, q.site)).delay);
    end if;

    return array(
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at <= before and mend._is_under(reach, t.org, t.site)
            and not exists (select from mend._doubt d where d.task_id = t.task_id offset 0)
            and t.task_id <> all (array(
                select d.task_id from mend._redrive r
                join mend._redriven d on d.redrive_id = any (array[r.redrive_id]) and d.released_at is not null
                where r.state = 'releasing' and r.queue_id = queue and r.canary is not null and not r.has_passed))
        order by t.closed_at
        limit most);
end;
$$;
