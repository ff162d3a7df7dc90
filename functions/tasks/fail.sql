create or replace function mend.fail(
    task_id bigint,
    token bigint,
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    traceback text default null,
    cost numeric default null
) returns mend.outcome
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
    q constant mend._queue := mend._queue_by_id(t.queue_id);
begin
    return mend._fail_one(q, t, mend._error(
        q, task_id, message, error_type, code, http_status, retry_after, class, step, traceback, cost));
end;
$$;

comment on function mend.fail is
'Records that a leased attempt failed, and decides what happens next. `class` overrides the classifier, '
'`retry_after` is a lower bound on the wait, and `step` defaults to the step begun. In a run, `cost` is '
'what the failed work cost; left out, nothing. Role: worker.';
