-- Waiting to running, for locked tasks whose rows are with the application again. There is no lease, so such
-- a task is next due when its silence would outlast max_age.
create or replace function mend._await_rows(ids bigint[]) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    update mend._task t
    set state = 'running', run_at = coalesce(t.stale_at, 'infinity'), awaited_since = moment
    where t.task_id = any (ids);
end;
$$;
