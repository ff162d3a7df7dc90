create or replace function mend.begin_step(task_id bigint, token bigint, step text, out action text, out result jsonb)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
    name constant text := mend._name(coalesce(step, ''), 'step');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    gate record;
begin
    select 'skip', c.result into action, result from mend._checkpoint c where c.task_id = t.task_id and c.step = name;
    if found then
        return;
    end if;

    select * into gate from mend._gate(q, name, t.org, t.site, t.probing);
    if gate.slots = 0 then
        perform mend._put_off(q, array[t.task_id], gate.ask_again_at);
        action := 'wait';
        return;
    end if;

    perform mend._start_probes(gate.circuit_id, array[t.task_id]);
    perform mend._enter_step(task_id, name);
    action := 'run';
end;
$$;

comment on function mend.begin_step is
'Asks whether to do a step. `run`: do it, then `checkpoint`. `skip`: it is done, and here is its result. '
'`wait`: its breaker is open and the task has been put back with no attempt spent, so stop. Role: worker.';
