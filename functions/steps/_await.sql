-- What sleep and wait_for share. The task is put back until the wait can end, and then the step is checkpointed.
-- Both this and `signal` hold the task's lock, so a signal comes either before the wait or after it has begun.
create or replace function mend._await(
    t mend._task, name text, for_signal boolean, longest interval, out action text, out result jsonb
)
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    ends_at timestamptz;
    is_signalled boolean;
begin
    perform mend._require_door(q, 'tasks');
    select case when c.has_timed_out then 'timeout' else 'skip' end, c.result into action, result
    from mend._checkpoint c where c.task_id = t.task_id and c.step = name;
    if found then
        return;
    end if;

    insert into mend._wait as w (task_id, step, is_for_signal, since, until)
    values (t.task_id, name, for_signal, moment, moment + longest)
    on conflict (task_id, step) do update set is_for_signal = for_signal
    returning w.until into ends_at;

    delete from mend._signal s
    where s.ctid = (
        select x.ctid from mend._signal x
        where for_signal and x.task_id = t.task_id and x.name in (_await.name, mend._first_of_its_name(_await.name))
        order by x.signal_id limit 1)
    returning s.payload into result;
    is_signalled := found;

    perform mend._advance(t);
    if is_signalled or ends_at <= moment then
        action := case when for_signal and not is_signalled then 'timeout' else 'skip' end;
        delete from mend._wait w where w.task_id = t.task_id and w.step = name;
        perform mend._save_step(t, name, result, action = 'timeout'), mend._end_doubt(t, name, null);
    else
        action := 'wait';
        perform mend._put_off(q, array[t.task_id], coalesce(ends_at, moment + interval '100 years'));
        -- Nothing else would ever tell of a signal that does not come.
        perform mend._linger(array[t.task_id]) where ends_at is null;
    end if;
end;
$$;
