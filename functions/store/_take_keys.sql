-- Gives each key that has no open task the id of a new one, which the caller then inserts.
create or replace function mend._take_keys(q mend._queue, keys text[], versions text[] default null)
returns table (task_id bigint, key text, place bigint)
language plpgsql as $$
begin
    -- A call of release 0.1 that waited for the upgrade can have closed a task without freeing its key.
    update mend._task_key k
    set place = k.task_id
    where k.key = any (array(select mend._indexable(u) from unnest(keys) u))
        and k.org = coalesce(q.org, '') and k.queue_id = q.queue_id and k.place = 9223372036854775807
        and coalesce((select t.closed_at is not null from mend._task t where t.task_id = k.task_id), true);

    return query
    with wanted as materialized (
        select nextval('mend._task_task_id_seq') as task_id, u.key, u.version, u.place
        from unnest(keys, versions) with ordinality u (key, version, place)
        where u.key is not null
    ),
    taken as (
        insert into mend._task_key as k (queue_id, org, key, task_id, version)
        select q.queue_id, coalesce(q.org, ''), mend._indexable(w.key), w.task_id, w.version from wanted w
        on conflict do nothing
        returning k.task_id
    )
    -- A grouping, where a join or an IN could be planned as a nested loop.
    select u.task_id, min(u.key), min(u.place)
    from (select w.task_id, w.key, w.place from wanted w union all select t.task_id, null, null from taken t) u
    group by u.task_id
    having count(*) = 2
    order by u.task_id;
end;
$$;
