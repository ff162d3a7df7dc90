create or replace function mend.wait_for(
    task_id bigint, token bigint, step text, timeout interval default null, out action text, out result jsonb
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    if t.key is null then
        perform mend._wrong_state(
            format('task %s has no key, so no signal could reach it', task_id), 'Enqueue it with a key.');
    end if;
    select * into action, result
    from mend._await(
        t, mend._name(coalesce(step, ''), 'step'), true,
        mend._span(case when timeout < '0' then '0' else timeout end, 'timeout'));
end;
$$;

comment on function mend.wait_for is
'A step that ends when the `signal` of its name comes. `wait`: the task has been put back until then, with no attempt '
'spent, so stop. `skip`: it has come, and `result` is its payload. `timeout`: it did not come within `timeout` of the '
'first call. Role: worker.';
