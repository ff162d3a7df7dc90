-- Locks the tasks of a batch whose tokens are current, and gives their places in the batch, by queue.
create or replace function mend._lock_leases(ids bigint[], tokens bigint[], other_sizes integer[] default '{}')
returns table (queue_id bigint, task_ids bigint[], places integer[])
language plpgsql as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
    size constant integer := mend._batch_size(mend._count(ids, 'task_ids'), 'the number of task_ids');
begin
    perform mend._require(
        size = all (other_sizes || coalesce(mend._count(tokens, 'tokens'), 0)), 'arrays',
        array_to_string(size || (cardinality(tokens) || other_sizes), ', ') || ' elements', 'all of one length');

    -- Newest first: see "Lock order" in docs/architecture.md.
    return query
    select h.queue_id, array_agg(h.task_id), array_agg(h.place::integer)
    from (
        select distinct on (u.task_id) u.task_id, u.place, t.queue_id
        from (
            select * from unnest(ids, tokens) with ordinality b (task_id, token, place) order by b.task_id desc, b.place
        ) u
        cross join lateral (
            select s.queue_id from mend._task s
            where s.task_id = u.task_id and mend._is_holder(s.token, u.token)
                and ('' = any (scopes) or mend._covers(scopes, s.org, s.site))
            for update
        ) t
        order by u.task_id desc, u.place
    ) h
    group by h.queue_id
    order by h.queue_id;
end;
$$;
