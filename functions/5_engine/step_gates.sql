-- Takes a step of a leased task through the breakers and limits that are set on it. The gates themselves are in
-- gates.sql, and the public calls in 6_tasks/steps.sql.

-- Starts a step that is not done, if its gates have room. Otherwise it returns the capacity of the gate that holds the
-- step, whose `slots` is 0, and the task stays leased.
create or replace function mend._start_step(q mend._queue, t mend._task, name text, is_atomic boolean)
returns mend._capacity
language plpgsql as $$
declare
    gated_as constant text := mend._gated_step(q, name);
    gates mend._gate[];
    capacity mend._capacity;
begin
    -- Beginning the same step twice in one attempt passes the gates only once.
    if q.has_gates and (t.step is null or t.begun_step is distinct from name) then
        gates := mend._step_gates(q, t, name);
        -- Leave the previous step first, which frees any slot that the task had under that step's concurrency limit.
        perform mend._enter_step(t.task_id, null, null) where t.step is not null and gates <> '{}';
        capacity := mend._capacity(gates, 1);
        if capacity.slots = 0 then
            return capacity;
        end if;
        perform mend._pass_gates(gates, array[t.task_id]);
    end if;

    perform mend._enter_step(t.task_id, name, gated_as);
    if not is_atomic then
        perform mend._doubt_step(t, name);
    end if;
    return capacity;
end;
$$;

-- The gates of a step, less the circuit that has already let this attempt through.
create or replace function mend._step_gates(q mend._queue, t mend._task, name text) returns mend._gate[]
language plpgsql stable as $$
begin
    return array(
        select g from unnest(mend._gates(q, t.org, t.site, array[mend._gated_step(q, name)], false)) g
        where (g.kind, g.id) is distinct from ('circuit', t.probing));
end;
$$;

-- Gives back a leased task until the gate that has no `capacity` for its step has some.
create or replace function mend._wait_at_gate(q mend._queue, t mend._task, capacity mend._capacity) returns void
language plpgsql as $$
begin
    perform mend._defer(q, array[t.task_id], least(capacity.opens_at, mend.now() + interval '1 hour'));
    perform mend._join_wait_list(q, capacity, array[t.task_id]);
end;
$$;
