-- Deletes tasks with all that hangs from them.
create or replace function mend._delete_tasks(ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
    with gone as (
        delete from mend._task t where t.task_id = any (ids)
        returning t.task_id, t.queue_id, t.org, t.key, t.incident_id
    ),
    keys as (
        delete from mend._task_key k
        where k.ctid = any (array(
            select mend._key_entry(g.queue_id, g.org, g.key, g.task_id) from gone g where g.key is not null))
    )
    delete from mend._incident_task m
    where m.ctid = any (array(
        select mend._membership(g.incident_id, g.task_id) from gone g where g.incident_id is not null));

    -- Afterwards, to see what was added by anyone whom that had to wait for.
    delete from mend._failure f where f.task_id = any (ids);
    delete from mend._checkpoint c where c.task_id = any (ids);
    delete from mend._doubt d where d.task_id = any (ids);
    delete from mend._wait w where w.task_id = any (ids);
    delete from mend._signal s where s.task_id = any (ids);
    delete from mend._suspect s where s.task_id = any (ids);
end;
$$;
