create or replace function mend._mark_probes(ids bigint[], circuit bigint) returns void
language plpgsql as $$
begin
    update mend._task t set probing = circuit where t.task_id = any (ids);
end;
$$;
