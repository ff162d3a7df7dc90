-- The latest task of a key, open or closed.
create or replace function mend._task_of_key(queue bigint, for_org text, for_key text) returns bigint
language plpgsql stable as $$
declare
    id bigint;
begin
    select k.task_id into id from mend._task_key k
    where k.key = mend._indexable(for_key) and k.org = coalesce(for_org, '') and k.queue_id = queue
    order by k.place desc
    limit 1;
    if not found then
        perform mend._require_recent_snapshot();
    end if;
    return id;
end;
$$;
