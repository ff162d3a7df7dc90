-- A task, checked and then locked, so that nobody can hold up a task that is not theirs.
create or replace function mend._task_for(id bigint, role text) returns mend._task
language plpgsql as $$
declare
    t mend._task;
begin
    select * into t from mend._task where task_id = id;
    perform mend._authorize(role, 'task ' || coalesce(id::text, 'NULL'), found, t.org, t.site);

    -- Children before parents: see "Lock order" in docs/architecture.md.
    perform from mend._task where task_id = t.child_id for update;
    select * into strict t from mend._task where task_id = id for update;
    return t;
end;
$$;
