-- Writes the keys of tasks that are closing. An enqueue of such a key then waits to see whether the close commits,
-- or fails to serialize, where it would otherwise return a task whose work is over.
create or replace function mend._touch_keys(ids bigint[]) returns void
language plpgsql as $$
begin
    update mend._task_key k
    set task_id = k.task_id
    from mend._task t
    where t.task_id = any (ids)
        and k.key = any (array[mend._indexable(t.key)]) and k.org = coalesce(t.org, '') and k.queue_id = t.queue_id;
end;
$$;
