-- A success that names its task by key. Most have no task, since most work never fails.
create or replace function mend._succeed_by_key(q mend._queue, for_key text, is_capture boolean) returns boolean
language plpgsql as $$
declare
    t constant mend._task := mend._lock_key(q, for_key, or_create => false);
begin
    if t.task_id is null then
        if q.has_breakers or q.has_retry_budgets then
            perform mend._count_call(q, q.org, q.site);
        end if;
        return false;
    end if;

    if not is_capture and t.site is distinct from q.site then
        perform mend._scope_for('worker', t.org, t.site);
    end if;
    if t.state = 'compensating' then
        perform mend._wrong_state(
            format('task %s is being compensated', t.task_id), 'Wait for its undo tasks; see mend.compensations.');
    end if;
    perform mend._succeed(q, array[t.task_id]);
    return true;
end;
$$;
