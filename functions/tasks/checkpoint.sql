create or replace function mend.checkpoint(task_id bigint, token bigint, step text, result jsonb default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
    name constant text := mend._name(coalesce(step, ''), 'step');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    moment constant timestamptz := mend.now();
begin
    insert into mend._checkpoint (task_id, queue_id, org, site, step, seq, result, saved_at)
    values (t.task_id, t.queue_id, t.org, t.site, name, t.checkpoints + 1, mend._document(result, 'result'), moment)
    on conflict do nothing;

    -- Saving a step again is no progress. If it reset the attempts, a task could fail for ever.
    if not found then
        perform mend.heartbeat(task_id, token);
        return;
    end if;

    update mend._task s
    set checkpoints = s.checkpoints + 1, begun_step = nullif(s.begun_step, name), run_at = moment + s.lease,
        attempt = 0, free_failures = 0, failing_since = null, stale_at = null
    where s.task_id = t.task_id;

    -- Only a step's own breaker counts a checkpoint, and such a breaker is a narrow guard.
    if q.has_narrow_guards then
        perform mend._count_call(q, t.org, t.site, name, probing => t.probing, steps_only => true);
    end if;
end;
$$;

comment on function mend.checkpoint is
'Records that a step is done, renews the lease, and starts the attempts afresh for the next step. Saving '
'a step twice keeps its first result. Role: worker.';
