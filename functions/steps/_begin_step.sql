-- Takes a leased task into a step, unless that is done or a gate holds it. An atomic step commits with its checkpoint.
create or replace function mend._begin_step(
    t mend._task, given text, is_atomic boolean, out action text, out result jsonb
)
language plpgsql as $$
declare
    name constant text := mend._name(coalesce(given, ''), 'step');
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
        perform mend._enter_step(t.task_id, null, null) where t.step is not null and gates <> '{}';
        room := mend._room(gates, 1);
        if room.slots = 0 then
            perform mend._put_off(q, array[t.task_id], least(room.opens_at, mend.now() + interval '1 hour'));
            perform mend._line_up(q, room, array[t.task_id]);
            action := 'wait';
            return;
        end if;
        perform mend._pass(gates, array[t.task_id]);
    end if;

    perform mend._enter_step(t.task_id, name, gated_as);
    if not is_atomic then
        perform mend._doubt_step(t, name);
    end if;
    action := 'run';
end;
$$;
