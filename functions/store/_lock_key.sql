-- The open task of a key in the org of `q`, locked. With `or_create`, a missing one is made.
create or replace function mend._lock_key(q mend._queue, for_key text, or_create boolean) returns mend._task
language plpgsql as $$
declare
    id bigint;
    t mend._task;
begin
    -- Another transaction can make the task, or close it, between any two of these statements.
    loop
        id := mend._task_of_key(q.queue_id, q.org, for_key);
        if id is not null then
            select * into t from mend._task s where s.task_id = id and mend._is_open(s.state) for update;
        end if;
        exit when t.task_id is not null or not or_create;
        perform mend._insert_tasks(q, '{null}', for_key);
    end loop;
    return t;
end;
$$;
