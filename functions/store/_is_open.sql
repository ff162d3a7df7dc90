-- The same as `closed_at is null`, for a lookup by id. Told that, the planner may read the whole of _task_due.
create or replace function mend._is_open(state text) returns boolean
language sql immutable as $$
    select state not in ('succeeded', 'resolved', 'wontfix', 'cancelled');
$$;
