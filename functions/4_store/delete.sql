-- Deletes tasks, and prunes the failures of closed tasks. No foreign key refers to mend._task, so nothing cascades: a
-- new table that has rows for each task must be added to mend._delete_tasks, or be pruned by the poller.

-- Deletes tasks, and their rows in the other tables. For `ctid`, see "Planner idioms" in docs/CONTRIBUTING.md.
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
        select mend._incident_entry(g.incident_id, g.task_id) from gone g where g.incident_id is not null));

    -- These are separate statements so that each has a new snapshot. The delete above may have waited for a transaction
    -- that added such rows.
    delete from mend._failure f where f.task_id = any (ids);
    delete from mend._checkpoint c where c.task_id = any (ids);
    delete from mend._step_call c where c.task_id = any (ids);
    delete from mend._doubt d where d.task_id = any (ids);
    delete from mend._begun_step b where b.task_id = any (ids);
    delete from mend._revoked_lease r where r.task_id = any (ids);
    delete from mend._wait w where w.task_id = any (ids);
    delete from mend._signal s where s.task_id = any (ids);
    delete from mend._crash_suspect s where s.task_id = any (ids);
    delete from mend._trial_row r where r.task_id = any (ids);
    -- A claim that has locked such an entry is deleting it.
    delete from mend._blocked_task p
    where p.ctid = any (array(
        select s.ctid from mend._blocked_task s where s.task_id = any (ids) for update skip locked));
end;
$$;

-- Deletes up to `max_rows` failures of a queue's closed tasks, and returns how many.
create or replace function mend._delete_failures(
    queue bigint, before timestamptz, retention mend._retention_rule, max_rows integer
)
returns integer
language plpgsql as $$
declare
    deleted integer;
begin
    delete from mend._failure f
    where f.ctid = any (array(
        select s.ctid from mend._failure s
        where s.queue_id = queue and s.failed_at <= before and mend._is_governed_by(retention, s.org, s.site)
            and (select t.closed_at is not null from mend._task t where t.task_id = s.task_id)
        limit max_rows
        for update skip locked));
    get diagnostics deleted = row_count;
    return deleted;
end;
$$;
