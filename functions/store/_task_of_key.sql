-- The latest task of a key, open or closed.
create or replace function mend._task_of_key(queue bigint, for_org text, for_key text) returns bigint
language plpgsql stable as $$
begin
    return (
        select k.task_id from mend._task_key k
        where k.queue_id = queue and k.org = coalesce(for_org, '') and k.key = mend._indexable(for_key)
    );
end;
$$;
