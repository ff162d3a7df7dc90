-- Where a task is listed under its key. As with mend._membership, a join could be planned to read far more.
create or replace function mend._key_entry(queue bigint, for_org text, for_key text, id bigint) returns tid
language plpgsql stable as $$
begin
    return (
        select k.ctid from mend._task_key k
        where (k.key, k.org, k.queue_id) = (mend._indexable(for_key), coalesce(for_org, ''), queue)
            and k.place >= id and k.task_id = id
        order by k.place
        limit 1
    );
end;
$$;
