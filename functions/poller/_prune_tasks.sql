-- Closed tasks with all that hangs from them, and the incidents and redrives that ended as long ago.
create or replace function mend._prune_tasks(queue bigint, before timestamptz, reach mend._reach, most integer)
returns integer
-- With a sort allowed, a small table is read whole through its primary key, once for each queue.
language plpgsql set enable_sort = off as $$
declare
    ids bigint[] := mend._prunable(queue, before, reach, most);
begin
    if ids <> '{}' then
        ids := array(select t.task_id from mend._task t where t.task_id = any (ids) for update skip locked);
        perform mend._delete_tasks(ids);
    end if;

    delete from mend._incident i
    where i.incident_id = any (array(
        select s.incident_id from mend._incident s
        where s.queue_id = queue and s.closed_at > '-infinity' and s.closed_at <= before
            and mend._is_under(reach, s.org, null)
        order by s.closed_at
        limit most for update skip locked));

    with ended as (
        delete from mend._redrive r
        where r.redrive_id = any (array(
            select s.redrive_id from mend._redrive s
            where s.queue_id = queue and s.state = any ('{released,halted,cancelled}')
                and s.started_at <= least(before, mend.now() - interval '24 hours')
                and mend._is_under(reach, s.org, s.site)
            limit 1 + most / 100 for update skip locked))
        returning r.redrive_id
    )
    delete from mend._redriven d where d.redrive_id = any (array(select e.redrive_id from ended e));

    return cardinality(ids);
end;
$$;
