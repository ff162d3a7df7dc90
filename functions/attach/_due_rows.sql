-- Locks the tasks whose rows the poller should look at. Rows that are `overdue` have been silent or
-- waiting past max_age: they are not put back, only checked for having finished or gone.
create or replace function mend._due_rows(queue text, wanted integer, overdue boolean) returns mend._due
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    moment constant timestamptz := mend.now();
    ids bigint[];
    due mend._due;
begin
    if overdue then
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and mend._alarm_at(t) <= moment and t.stale_at <= moment and t.token is null
                and mend._covers(scopes, t.org, t.site)
            order by mend._alarm_at(t)
            limit wanted
            for update skip locked);
    else
        ids := mend._admit(q, wanted, scopes);
        if ids <> '{}' and exists (select from mend._watch w where w.queue_id = q.queue_id and not w.retry) then
            perform mend._dead_letter(q, ids, 'observed');
            return null;
        end if;
    end if;

    select array_agg(t.task_id), array_agg(t.key), array_agg(t.org) into due
    from mend._task t
    where t.task_id = any (ids);
    return due;
end;
$$;
