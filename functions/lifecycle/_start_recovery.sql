-- Starts the most specific recovery that matches a task's last failure, and returns whether there was one.
-- A task that still has retries gets only a recovery that names its class.
create or replace function mend._start_recovery(q mend._queue, t mend._task) returns boolean
language plpgsql as $$
declare
    f mend._failure;
    r mend._recovery;
begin
    select * into f from mend._failure s where s.task_id = t.task_id and s.seq = t.failures;
    select * into r from mend._recovery s
    where s.queue_id = q.queue_id and s.scope = any (mend._enclosing(t.org, t.site))
        and (s.step is null or s.step = f.step) and (s.class = f.class or (s.class is null and t.verdict <> 'held'))
    order by s.step nulls last, s.class nulls last, s.site nulls last, s.org nulls last
    limit 1;
    if not found then
        return false;
    end if;

    update mend._task s set on_recovery = r.on_success where s.task_id = t.task_id;
    perform mend._spawn(t, r.recovery_queue_id, jsonb_build_object(
        'task_id', t.task_id, 'queue', q.name, 'key', coalesce(t.long_key, t.key), 'payload', t.payload,
        'step', f.step, 'class', f.class, 'message', f.message
    ), 'recovering');
    return true;
end;
$$;
