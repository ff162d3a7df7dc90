create or replace function mend.sleep(
    task_id bigint, token bigint, step text, duration interval, out action text, out result jsonb
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._require(duration is not null, 'duration', duration, 'an interval');
    -- A time that has been worked out from the clock may just have passed.
    select * into action, result
    from mend._await(t, mend._name(coalesce(step, ''), 'step'), false, mend._span(greatest(duration, '0'), 'duration'));
end;
$$;

comment on function mend.sleep is
'A step that takes `duration`, from the first call. `wait`: the task has been put back until then, with no attempt '
'spent, so stop. `skip`: the time is over, so go on. Role: worker.';
