-- Takes a step of a leased task through the breakers and limits that are set on it. The gates themselves are in
-- gates.sql, and the public calls in 6_tasks/steps.sql.

-- Starts a step that is not done, if its gates have room. Otherwise it returns the capacity of the gate that holds the
-- step, whose `slots` is 0, and the task stays leased.
create or replace function mend._start_step(q mend._queue, t mend._task, name text, is_atomic boolean)
returns mend._capacity
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    gated_as constant text := mend._gated_step(q, name);
    gates mend._gate[];
    capacity mend._capacity;
begin
    -- Beginning a step that this attempt is still running passes the gates only once.
    if q.has_gates and not exists (select from mend._running_steps(t.task_id, t.token) s where s = name) then
        -- If the task has waited for the slot of a step that it never reported, such as one with this step inside it,
        -- it would do so on every attempt. So from then on, it leaves each step by beginning the next.
        if exists (
            select from mend._revoked_lease r where r.task_id = t.task_id and r.waits_for_itself and r.ends_at <= now
        ) then
            perform mend._note_step_ended(t, t.token, s) from mend._running_steps(t.task_id, t.token) s;
        end if;

        gates := mend._step_gates(q, t, name);
        capacity := mend._capacity(gates, 1);
        if capacity.slots = 0 then
            return capacity;
        end if;
        -- A slot goes under the name of the call, such as `send#2`, so that each call has its own.
        perform mend._pass_gates(
            array(select row(g.kind, g.id, g.part, name, g.is_wide)::mend._gate from unnest(gates) g),
            array[t.task_id]);
    end if;

    perform mend._enter_step(t.task_id, name, gated_as), mend._note_step_begun(t, name);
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

-- Gives back a leased task until the gate that has no `capacity` for its step has some. That frees the task's slots,
-- unless the caller has revoked its lease first.
create or replace function mend._wait_at_gate(q mend._queue, t mend._task, capacity mend._capacity) returns void
language plpgsql as $$
begin
    perform mend._note_wait_for_itself(t) where mend._has_slot_at(t, capacity);
    perform mend._defer(q, array[t.task_id], least(capacity.opens_at, mend.now() + interval '1 hour'));
    perform mend._join_wait_list(q, capacity, array[t.task_id]);
end;
$$;

-- Whether `capacity` is that of a concurrency limit which is full, and a step that this attempt is in has a slot there.
create or replace function mend._has_slot_at(t mend._task, capacity mend._capacity) returns boolean
language plpgsql as $$
begin
    return (capacity.gate).kind = 'limit' and capacity.slots = 0 and capacity.opens_at <= mend.now() and exists (
        select from mend._limit_usage m, unnest(m.task_ids, m.steps) u (task_id, step)
        where m.limit_id = (capacity.gate).id and m.part = (capacity.gate).part
            and u.task_id = t.task_id and u.step in (select mend._running_steps(t.task_id, t.token)));
end;
$$;
