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
begin
    -- Saving a step again is no progress. If it reset the attempts, a task could fail for ever.
    if not mend._save_step(t, name, mend._document(result, 'result')) then
        perform mend._renew_lease(task_id, t.lease);
        return;
    end if;

    -- It has got past what held it. A dead letter that was redriven stays in its incident to the end.
    if t.incident_id is not null and (
        t.verdict = 'held'
        or not exists (select from mend._failure f where f.task_id = t.task_id and f.retry_at is null)
    ) then
        perform mend._close_empty_incidents(mend._set_incident(array[task_id], null));
    end if;

    -- Only a step's own breaker counts a checkpoint, and such a breaker is a narrow guard.
    if q.has_narrow_guards then
        perform mend._count_call(q, t.org, t.site, name, probing => t.probing, steps_only => true,
            was_suspect => t.class = 'unknown');
    end if;
end;
$$;

comment on function mend.checkpoint is
'Records that a step is done, renews the lease, and starts the attempts afresh for the next step. Saving '
'a step twice keeps its first result. Role: worker.';
