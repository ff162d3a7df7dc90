-- Records what the poller found of the rows of some tasks, and returns the name of the action for its report.
create or replace function mend._settle_rows(
    queue text, finding text, task_ids bigint[], code text, message text, details mend._details[] default null
)
returns table (action text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    ids bigint[];
    active bigint[];
    put_back bigint[];
begin
    select
        coalesce(array_agg(t.task_id), '{}'), array_agg(t.task_id) filter (where t.state in ('waiting', 'running')),
        array_agg(t.task_id) filter (where t.state = 'running')
    into ids, active, put_back
    from (
        select s.task_id, s.state from mend._task s
        where s.task_id = any (task_ids) and s.queue_id = q.queue_id
            and s.state in ('waiting', 'running', 'recovering', 'dead')
            and ('' = any (scopes) or mend._covers(scopes, s.org, s.site))
        for update skip locked
    ) t;

    tasks := coalesce(cardinality(active), 0)::bigint;
    case finding
        when 'put_back', 'moved_on' then
            action := case finding when 'put_back' then 'requeued' else 'awaiting_outcome' end;
            perform mend._forget_rows(ids), mend._await_rows(active);
            -- A time of starting that is left in the row must not make it look stuck.
            perform mend._know_rows(q.queue_id, array_agg(t.key), array_agg(t.org), array_agg(u.mark))
            from rows from (unnest(task_ids), unnest(details)) u (task_id)
            cross join lateral (select * from mend._task s where s.task_id = u.task_id offset 0) t
            where finding = 'put_back' and u.mark is not null and (u.task_id in (select unnest(active))) is true;
        when 'failed' then
            -- Again, with a time that a look for new failures does not reach.
            insert into mend._sighting (queue_id, org, site, key, origin)
            select q.queue_id, t.org, t.site, t.key, 'look'
            from rows from (unnest(task_ids), unnest(details)) u (task_id)
            cross join lateral (select * from mend._task s where s.task_id = u.task_id offset 0) t
            left join lateral mend._known(q.queue_id, t.org, t.key) k on true
            where (u.task_id in (select unnest(put_back))) is true and mend._is_news(k, u.mark);
            return;
        when 'done' then
            action := 'closed_as_done';
            tasks := cardinality(ids)::bigint;
            perform mend._forget_rows(ids), mend._succeed(q, ids);
        when 'cancelled' then
            action := 'closed_as_cancelled';
            tasks := cardinality(ids)::bigint;
            perform mend._forget_rows(ids), mend._close(ids, 'cancelled', 'Its row was cancelled, or left this queue.');
        when 'gone', 'gone_as_done' then
            if finding = 'gone_as_done' and put_back is not null then
                return query select * from mend._settle_rows(queue, 'done', put_back, null, null);
                ids := mend._without(ids, put_back);
                tasks := tasks - cardinality(put_back);
            end if;
            action := 'closed_as_deleted';
            perform mend._lose_rows(ids);
        when 'refused' then
            action := 'requeue_failed';
            perform mend._fail(q, array(
                select mend._error(q, id, 'its row could not be put back: ' || message, code => code)
                from unnest(active) id));
        when 'overdue' then
            action := 'expired';
            perform mend._expire(q, active);
        when 'locked' then
            -- It goes to the back, to hold up no other.
            action := 'still_failed';
            perform mend._postpone(active, mend.now());
    end case;
    return next;
end;
$$;
