-- Lets a slow start see the progress of tasks that stay open. Progress is a step saved or a task closed. A task that
-- succeeds is counted by mend._succeed, but one that saves a step may then sleep for weeks, and the work behind its
-- circuit cannot wait for that. Each start earns its credit once, by whichever comes first, so that tasks with many
-- steps gather pace no faster than others. For `offset 0`, see "Planner idioms" in docs/CONTRIBUTING.md.

-- Counts a step that a leased task has just saved as a success, in the circuits that let the task start. `t` is the
-- task as it was before. A closed breaker does not count steps, since each would end a run of failures.
create or replace function mend._credit_step(q mend._queue, t mend._task, name text) returns void
language plpgsql as $$
declare
    success constant mend._call :=
        row(t.org, t.site, null, null, t.probing, null, t.class = 'unknown', null, null)::mend._call;
    c mend._circuit;
begin
    for c in
        select s.* from unnest(mend._gates(q, t.org, t.site, '{""}', false)) g
        cross join lateral (select * from mend._circuit x where x.circuit_id = g.id offset 0) s
        where g.kind = 'circuit' and t.is_credited is not true
    loop
        -- A task that was failing has got past its failure, whatever the step.
        if t.failing_since is not null or not mend._works_in_outage(q, c, name) then
            perform mend._record_circuit_event(q, c, success, 1);
            update mend._task s set is_credited = true where s.task_id = t.task_id;
        end if;
    end loop;
end;
$$;

-- Whether tasks have saved this step during a circuit's outage, and gone on to fail elsewhere. Such a step, which may
-- only load a record, does not show that the dependency is back. If it earned credit, the whole backlog would pass
-- through it to the dependency that is down.
create or replace function mend._works_in_outage(q mend._queue, c mend._circuit, name text) returns boolean
language plpgsql stable as $$
declare
    base_name constant text := mend._step_base_name(name);
    since constant timestamptz :=
        c.opened_at - (select b.sample_window from mend._breaker b where b.breaker_id = c.breaker_id);
begin
    return exists (
        select from (
            select s.task_id, s.step, s.org, s.site from mend._failure s
            where s.queue_id = q.queue_id and s.failed_at >= since
            order by s.failed_at desc limit 100
        ) f
        cross join lateral (select * from mend._task s where s.task_id = f.task_id offset 0) t
        cross join lateral (select s.step, s.saved_at from mend._checkpoint s where s.task_id = f.task_id offset 0) p
        where mend._covers(array[mend._scope_key(c.org, c.site)], f.org, f.site)
            and t.state in ('waiting', 'running') and t.failing_since is not null
            and p.saved_at >= since and mend._step_base_name(p.step) = base_name
            and mend._step_base_name(f.step) is distinct from base_name);
end;
$$;
