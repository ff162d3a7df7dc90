-- Locks a task for the holder of its lease. This is the fence: any other token raises, having changed nothing.
create or replace function mend._lock_lease(id bigint, given_token bigint) returns mend._task
language plpgsql as $$
declare
    locked record;
    t mend._task;
begin
    -- Locking the row as one value spares setting up each of its columns.
    select s as task into locked from mend._task s
    where s.task_id = id and mend._is_holder(s.token, given_token)
        and (mend._surely_may_work(s.org, s.site) or mend._covers(mend._scopes('worker'), s.org, s.site))
    for update;
    if found then
        return locked.task;
    end if;

    select * into t from mend._task s where s.task_id = id;
    perform mend._authorize('worker', 'task ' || coalesce(id::text, 'NULL'), found, t.org, t.site);
    raise exception 'lease lost: token % no longer holds task %, which is %', given_token, id, t.state
        using errcode = 'MN001', hint = 'Stop work on this task. Its outcome is no longer yours to report.';
end;
$$;
