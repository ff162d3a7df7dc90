-- Lets the keys of tasks that are closing start afresh. An enqueue of one waits to see whether that commits.
create or replace function mend._free_keys(ids bigint[]) returns void
language plpgsql as $$
begin
    update mend._task_key k
    set place = k.task_id
    where k.ctid = any (array(
        select mend._key_entry(t.queue_id, t.org, t.key, t.task_id) from mend._task t where t.task_id = any (ids)));
end;
$$;
