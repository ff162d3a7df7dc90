-- Records what the poller found of some rows, and returns the name of the action for its report.
create or replace function mend._settle_rows(queue text, finding text, task_ids bigint[], code text, message text)
returns table (action text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._served_queue(queue, scopes);
    ids bigint[];
begin
    perform mend._require_door(q, 'table');

    ids := array(
        select t.task_id from mend._task t
        where t.task_id = any (task_ids) and t.queue_id = q.queue_id and t.state in ('waiting', 'running')
            and ('' = any (scopes) or mend._covers(scopes, t.org, t.site))
        for update skip locked);
    tasks := cardinality(ids)::bigint;
    case finding
        when 'put_back', 'moved_on' then
            action := case finding when 'put_back' then 'requeued' else 'awaiting_outcome' end;
            perform mend._await_rows(ids);
        when 'done' then
            action := 'closed_as_done';
            perform mend._succeed(q, ids);
        when 'gone' then
            action := 'closed_as_deleted';
            perform mend._close(ids, 'cancelled', 'Its row was deleted.');
        when 'refused' then
            action := 'requeue_failed';
            perform mend._fail(q, array(
                select mend._error(q, id, 'its row could not be put back: ' || message, code => code)
                from unnest(ids) id));
        when 'overdue' then
            action := 'expired';
            perform mend._expire(q, ids);
        else
            -- Locked by the application, or failed again at once. It goes to the back, to hold up no other.
            action := 'still_failed';
            perform mend._send_to_back(ids);
    end case;
    return next;
end;
$$;
