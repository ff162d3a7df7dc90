-- The open task for a key in the org of `q`, locked. With `or_create`, a missing one is made.
create or replace function mend._lock_key(q mend._queue, for_key text, or_create boolean) returns mend._task
language plpgsql as $$
declare
    id bigint;
begin
    -- Another transaction can make the task, or close it, between the two statements.
    loop
        select s.task_id into id from mend._task s
        where s.queue_id + 0 = q.queue_id and s.key = for_key and coalesce(s.org, '') = coalesce(q.org, '')
            and s.closed_at is null
        for update;
        if not found and not or_create then
            return null;
        end if;
        id := coalesce(id, (mend._insert_tasks(q, '{null}', array[for_key]))[1]);
        exit when id is not null;
    end loop;
    return (select s from mend._task s where s.task_id = id);
end;
$$;
