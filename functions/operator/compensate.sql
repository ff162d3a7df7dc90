create or replace function mend.compensate(task_id bigint, reason text default null) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._task_for(task_id, 'operator');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
begin
    if t.closed_at is not null or t.state = 'compensating' then
        perform mend._wrong_state(
            format('task %s is %s', task_id, t.state), 'Only an open task that is not yet being compensated can be.');
    end if;
    perform mend._log_tasks('compensate', array[task_id], reason);

    if t.state = 'dead' then
        perform mend._start_compensation(t);
    else
        perform mend._fail(q, array[
            mend._error(
                q, task_id, 'stopped by an operator for compensation', class => 'permanent', origin => 'operator'
            )]);
    end if;
end;
$$;

comment on function mend.compensate is
'Undoes the done steps of an open task, typically one that ran out of attempts. It ends as a dead letter, '
'to redrive from its first step or to resolve. Role: operator.';
