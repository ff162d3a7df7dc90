create or replace function mend.idempotency_key(task_id bigint, step text) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t mend._task;
begin
    select * into t from mend._task s where s.task_id = idempotency_key.task_id;
    perform mend._authorize('viewer', 'task ' || coalesce(task_id::text, 'NULL'), found, t.org, t.site);
    return mend._idempotency_key(t, mend._name(coalesce(step, ''), 'step'));
end;
$$;

comment on function mend.idempotency_key is
'A key to send with the outside call of a step, shaped like a UUID. It is the same on every retry and redrive, and '
'another for each task, each step, and a step that has been undone. Role: viewer.';
