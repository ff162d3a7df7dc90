-- When the watchdog must next look at a task: the end of its lease or else of its max_age, its warning, or its
-- deadline. This is the expression of the index _task_alarm.
create or replace function mend._alarm_at(t mend._task) returns timestamptz
language sql immutable as $$
    select least(case when t.token is null then t.stale_at else t.run_at end, t.warn_at, t.deadline_at);
$$;
