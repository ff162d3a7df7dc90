-- Gives a locked task the times of `t` at which it goes stale, is warned of its deadline, and is cut off.
create or replace function mend._set_alarms(t mend._task) returns void
language plpgsql as $$
begin
    update mend._task s
    set stale_at = t.stale_at, warn_at = t.warn_at, deadline_at = t.deadline_at,
        -- As in mend._await_rows.
        run_at = case
            when s.state = 'running' and s.token is null then coalesce(t.stale_at, 'infinity') else s.run_at
        end
    where s.task_id = t.task_id;
end;
$$;
