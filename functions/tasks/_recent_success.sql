-- The latest task of a key that has succeeded within a time, if any.
create or replace function mend._recent_success(q mend._queue, for_key text, within interval) returns mend._task
language plpgsql as $$
declare
    since constant timestamptz := mend.now() - within;
    t mend._task;
begin
    for t in
        select s.* from mend._task_key k
        cross join lateral (select * from mend._task x where x.task_id = k.task_id offset 0) s
        where k.key = for_key and k.org = coalesce(q.org, '') and k.queue_id = q.queue_id
        order by k.place desc
    loop
        exit when t.closed_at <= since;
        if t.state = 'succeeded' then
            return t;
        elsif t.closed_at is null then
            -- The new task, or one that only an old snapshot takes for open. For that one, this raises 40001.
            perform from mend._task x where x.task_id = t.task_id for share;
        end if;
    end loop;
    return null;
end;
$$;
