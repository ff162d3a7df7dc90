-- Starts the most specific recovery that matches a task's last failure, and returns whether there was one.
-- A task that still has retries gets only a recovery that names its class.
create or replace function mend._start_recovery(q mend._queue, t mend._task) returns boolean
language plpgsql as $$
declare
    f constant mend._failure := mend._last_failure(t);
    r mend._recovery;
begin
    select s.* into r from unnest(mend._enclosing(t.org, t.site)) o (scope)
    cross join lateral (select * from mend._recovery x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) s
    where (s.step is null or s.step in (f.step, mend._first_of_its_name(f.step)))
        and (s.class = f.class or (s.class is null and t.verdict <> 'held'))
    order by s.step desc nulls last, s.class nulls last, s.site nulls last, s.org nulls last
    limit 1;
    if not found then
        return false;
    end if;

    perform mend._spawn(t, r.recovery_queue_id, jsonb_build_object(
        'task_id', t.task_id, 'queue', q.name, 'key', t.key, 'payload', t.payload,
        'step', f.step, 'class', f.class, 'message', f.message
    ), 'recovering', r.on_success);
    return true;
end;
$$;
