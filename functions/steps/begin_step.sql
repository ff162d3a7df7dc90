create or replace function mend.begin_step(
    task_id bigint, token bigint, step text, is_atomic boolean default false, out action text, out result jsonb
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
    name constant text := mend._name(coalesce(step, ''), 'step');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    gated_as constant text := mend._gated_step(q, name);
    gates mend._gate[];
    room mend._room;
begin
    select 'skip', c.result into action, result from mend._checkpoint c where c.task_id = t.task_id and c.step = name;
    if found then
        return;
    end if;

    -- Asking twice is one start.
    if q.has_gates and (t.step is null or t.begun_step is distinct from name) then
        gates := array(
            select g from unnest(mend._gates(q, t.org, t.site, array[gated_as], false)) g
            where (g.kind, g.id) is distinct from ('circuit', t.probing));
        -- It leaves the step that it was in, and any slot that it had there.
        perform mend._enter_step(task_id, null, null) where t.step is not null and gates <> '{}';
        room := mend._room(gates, 1);
        if room.slots = 0 then
            perform mend._put_off(q, array[task_id], least(room.opens_at, mend.now() + interval '1 hour'));
            perform mend._line_up(q, room, array[task_id]);
            action := 'wait';
            return;
        end if;
        perform mend._pass(gates, array[task_id]);
    end if;

    perform mend._enter_step(task_id, name, gated_as);
    if is_atomic is not true then
        perform mend._doubt_step(t, name);
    end if;
    action := 'run';
end;
$$;

comment on function mend.begin_step is
'Asks whether to do a step. `run`: do it, then `report_step`. `skip`: it is done, and here is its result. '
'`wait`: a breaker or limit holds the step, and the task has been put back with no attempt spent, so stop. '
'A step `is_atomic` if all its effects commit with its `checkpoint`; any other is in doubt until it is reported. '
'Role: worker.';
