-- Lets the keys of tasks that are closing start afresh. An enqueue of one waits to see whether that commits.
create or replace function mend._free_keys(ids bigint[]) returns void
language plpgsql as $$
begin
    update mend._task_key k
    set place = k.task_id
    from mend._task t
    where t.task_id = any (ids) and k.key = any (array[mend._indexable(t.key)])
        and k.org = coalesce(t.org, '') and k.queue_id = t.queue_id and k.place = 9223372036854775807;
end;
$$;
