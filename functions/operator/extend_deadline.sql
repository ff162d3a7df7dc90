create or replace function mend.extend_deadline(task_id bigint, extra interval, reason text) returns timestamptz
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t mend._task := mend._task_for(task_id, 'worker');
    more constant interval := mend._span(coalesce(extra, '0'), 'extra', '1 ms');
    moment constant timestamptz := mend.now();
    ends_at constant timestamptz := t.deadline_at + more;
begin
    perform mend._require(coalesce(btrim(reason), '') <> '', 'reason', reason, 'a few words for the audit log');
    if t.deadline_at is null then
        perform mend._wrong_state(
            format('task %s is %s, with no deadline running', task_id, t.state),
            'Give a deadline to enqueue or create_queue. A redrive starts it afresh.');
    end if;

    -- The warning is due at 80% of the new whole, or of what is left if that point has passed.
    t.deadline_at := ends_at;
    t.warn_at := ends_at - (t.deadline + more) * 0.2;
    if t.warn_at <= moment then
        t.warn_at := moment + make_interval(secs => date_part('epoch', ends_at - moment) * 0.8);
    end if;
    perform mend._set_alarms(t);

    perform mend._log_tasks('extend_deadline', array[task_id], reason, jsonb_build_object('extra', more));
    return ends_at;
end;
$$;

comment on function mend.extend_deadline is
'Moves a task''s deadline later, audits why, and returns the new deadline. It will warn again. Role: '
'worker.';
