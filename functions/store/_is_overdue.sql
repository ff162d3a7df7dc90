-- Whether a task that has come due is for the watchdog: its lease, deadline or max_age has run out.
create or replace function mend._is_overdue(
    state text, stale_at timestamptz, deadline_at timestamptz, moment timestamptz
)
returns boolean
language sql immutable as $$
    select state = 'running' or coalesce(least(stale_at, deadline_at) <= moment, false);
$$;
