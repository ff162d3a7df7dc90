-- Takes back a person's `resolve`. The tasks become dead letters again, with their history and steps, and join the
-- incident for their cause as any dead letter does.

create or replace function mend.reopen(task_ids bigint[], reason text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    selected bigint[];
    refused record;
    batch record;
    ids bigint[];
begin
    perform mend._require(task_ids is not null, 'task_ids', task_ids::text, 'a list of task ids');
    selected := mend._select_tasks(task_ids, null, null, false);
    perform mend._lock_tasks(selected);
    ids := array(select t.task_id from mend._task t where t.task_id = any (selected) and t.state <> 'dead');

    select t.task_id, why into refused from mend._task t, mend._why_not_reopen(t) why
    where t.task_id = any (ids) and why is not null limit 1;
    if found then
        perform mend._wrong_state(
            format('task %s cannot be reopened: %s', refused.task_id, refused.why), 'None was reopened.');
    end if;

    perform mend._log_tasks('reopen', ids, reason), mend._unclose(ids);
    for batch in
        select t.queue_id, array_agg(t.task_id) as ids from mend._task t where t.task_id = any (ids) group by 1
    loop
        perform mend._dead_letter(mend._queue_by_id(batch.queue_id), batch.ids);
    end loop;
    return cardinality(ids);
exception when unique_violation then
    perform mend._wrong_state(
        format('a key of the %s tasks has just been given a new task', cardinality(ids)), 'None was reopened.');
    return 0;
end;
$$;

comment on function mend.reopen is
'Makes tasks that a person resolved, also as `wontfix`, dead letters again, and returns how many. It refuses one whose '
'key has had a newer task, and an undo or recovery, whose task has gone on. Role: operator.';

create or replace function mend._why_not_reopen(t mend._task) returns text
language plpgsql stable as $$
begin
    return case
        when t.state not in ('resolved', 'wontfix') then 'it is ' || t.state
        when t.parent_id is not null and t.stop_reason is distinct from 'in_doubt'
            then format('task %s, which it served, has gone on', t.parent_id)
        when t.key is not null and t.task_id <> mend._task_of_key(t.queue_id, t.org, t.key)
            then format('its key has a newer task, %s', mend._task_of_key(t.queue_id, t.org, t.key))
        when t.queue_id = 0 then 'it is an alert'
        when t.state = 'resolved' and (
            select max(a.acted_at) from mend._audit a where a.task_ids @> array[t.task_id] and a.action = 'resolve'
        ) is null then 'it was not a person who resolved it'
    end;
end;
$$;
