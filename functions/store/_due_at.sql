-- When a task is or was due, also while it is in a line.
create or replace function mend._due_at(t mend._task) returns timestamptz
language sql immutable as $$
    select case when mend._is_parked(t) then t.due_since else t.run_at end;
$$;
