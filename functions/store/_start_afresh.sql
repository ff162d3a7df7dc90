-- To waiting: makes locked tasks due now with all their attempts, after a redrive or a recovery.
create or replace function mend._start_afresh(q mend._queue, ids bigint[], is_redrive boolean) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    -- A row that is put back has no lease, so only max_age can end its silence.
    aging_since constant timestamptz := case when not (mend._door(q)).leases then moment end;
begin
    delete from mend._checkpoint c where c.task_id = any (ids) and c.undo in ('undone', 'resolved');
    -- A task that died of a signal which never came waits for it again.
    delete from mend._checkpoint c
    where is_redrive and c.task_id = any (ids) and c.has_timed_out
        and (select t.checkpoints = c.seq and t.begun_step is null from mend._task t where t.task_id = c.task_id);
    update mend._checkpoint c
    set undo = null, undo_queue_id = null, undo_task_id = null
    where c.task_id = any (ids) and c.undo is not null;

    update mend._doubt d set must_undo = false where d.task_id = any (ids) and d.must_undo;
    delete from mend._wait w where w.task_id = any (ids);

    delete from mend._lingering l where l.task_id = any (ids);
    update mend._task t
    set state = 'waiting', run_at = moment, attempt = 0, free_failures = 0, verdict = null, class = null, note = null,
        child_id = null, begun_step = null, awaited_since = null, failing_since = aging_since,
        stale_at = case
            when aging_since is not null then moment + (mend._policy_for(q, null, null, t.org, t.site)).max_age
        end,
        on_recovery = case when not is_redrive then t.on_recovery end,
        deadline_at = case when is_redrive then moment + t.deadline else t.deadline_at end,
        warn_at = case when is_redrive then moment + t.deadline * 0.8 else t.warn_at end
    where t.task_id = any (ids);

    perform mend._wake(q);
end;
$$;
