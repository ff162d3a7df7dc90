create or replace function mend.cancel(task_id bigint, reason text default null) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._task_for(task_id, 'operator');
begin
    if t.state = 'cancelled' then
        return;
    elsif t.closed_at is not null then
        perform mend._wrong_state(
            format('task %s has closed as %s', task_id, t.state), 'Only an open task can be cancelled.');
    end if;
    perform mend._log_tasks('cancel', array[task_id], reason);
    perform mend._cancel(t, reason);
end;
$$;

comment on function mend.cancel is
'Stops an open task: its worker loses the lease, its steps are undone, and it closes as `cancelled`. '
'Role: operator.';
