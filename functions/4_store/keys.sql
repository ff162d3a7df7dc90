-- Maintains mend._task_key, which finds the tasks of a key and allows each key only one open task in a queue and org.
-- Its primary key is (key, org, queue_id, place). An open task's `place` is the largest bigint, so a second open task
-- conflicts with it; closing the task sets `place` to the task's id, which frees the key and keeps its tasks in order.
-- For `ctid` and `= any (array[x])`, see "Planner idioms" in docs/CONTRIBUTING.md.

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
    return id;
end;
$$;

-- Reserves a new task id for each key that has no open task. The caller then inserts those tasks. The returned `place`
-- is the key's position in `keys`.
create or replace function mend._take_keys(q mend._queue, scope mend._scope, keys text[], versions text[] default null)
returns table (task_id bigint, key text, place bigint)
language plpgsql as $$
begin
    return query
    with wanted as materialized (
        select nextval('mend._task_task_id_seq') as task_id, u.key, u.version, u.place
        from unnest(keys, versions) with ordinality u (key, version, place)
        where u.key is not null
    ),
    taken as (
        insert into mend._task_key as k (queue_id, org, key, task_id, version)
        select q.queue_id, coalesce(scope.org, ''), mend._indexable(w.key), w.task_id, w.version from wanted w
        on conflict do nothing
        returning k.task_id
    )
    -- This keeps the rows of `wanted` that are also in `taken`. A join or an IN could be planned as a nested loop over
    -- the two, which is quadratic.
    select u.task_id, min(u.key), min(u.place)
    from (select w.task_id, w.key, w.place from wanted w union all select t.task_id, null, null from taken t) u
    group by u.task_id
    having count(*) = 2
    order by u.task_id;
end;
$$;

-- Frees the keys of tasks that are closing. A concurrent enqueue of such a key waits to see whether the close commits.
create or replace function mend._free_keys(ids bigint[]) returns void
language plpgsql as $$
begin
    update mend._task_key k
    set place = k.task_id
    where k.ctid = any (array(
        select mend._key_entry(t.queue_id, t.org, t.key, t.task_id) from mend._task t where t.task_id = any (ids)));
end;
$$;

-- Stores the version of the source row behind each of a sweep's tasks. `versions` runs parallel to `ids`.
create or replace function mend._set_versions(ids bigint[], versions text[]) returns void
language plpgsql as $$
declare
    item record;
begin
    for item in
        select mend._key_entry(t.queue_id, t.org, t.key, t.task_id) as entry, u.version
        from unnest(ids, versions) u (task_id, version)
        join mend._task t on t.task_id = any (array[u.task_id])
    loop
        update mend._task_key k set version = item.version
        where k.ctid = item.entry and k.version is distinct from item.version;
    end loop;
end;
$$;

-- The ctid of a task's row in mend._task_key. A join in its place could be planned to read far more of that table.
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

-- A key as mend._task_key stores it. A job table's row cannot be refused for the length of its key, so a key that is
-- too long to index is stored as a prefix and a digest.
create or replace function mend._indexable(key text) returns text
language sql stable as $$
    select case
        when octet_length(key) <= 1024 then key
        else left(key, 100) || '...' || encode(sha256(convert_to(key, 'UTF8')), 'hex')
    end;
$$;
