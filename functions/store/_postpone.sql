-- Makes locked, waiting tasks due no earlier than a time.
create or replace function mend._postpone(ids bigint[], until timestamptz) returns void
language plpgsql as $$
begin
    update mend._task t set run_at = greatest(t.run_at, until) where t.task_id = any (ids);
end;
$$;
