-- New tasks, waiting, for rows of a table. The ids run parallel to `keys`, with null for a key that has an open task.
create or replace function mend._insert_rows(q mend._queue, keys text[], details mend._details[]) returns bigint[]
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    ids bigint[] := array_fill(null::bigint, array[cardinality(keys)]);
    taken record;
begin
    for taken in select k.task_id, k.place from mend._take_keys(q, keys) k loop
        ids[taken.place] := taken.task_id;
    end loop;

    insert into mend._task (
        task_id, queue_id, org, site, key, title, owner, step, created_at, run_at, deadline, deadline_at, warn_at)
    overriding system value
    select
        u.task_id, q.queue_id, q.org, q.site, u.key, left(u.title, 1000), left(u.owner, 200), u.kind, moment, moment,
        q.deadline, moment + q.deadline, moment + q.deadline * 0.8
    from rows from (unnest(ids), unnest(keys), unnest(details)) u (task_id, key)
    where u.task_id is not null;
    return ids;
end;
$$;
