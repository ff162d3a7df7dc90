create or replace function mend._enter_step(id bigint, name text) returns void
language plpgsql as $$
begin
    update mend._task t set step = name, begun_step = coalesce(name, t.begun_step) where t.task_id = id;
end;
$$;
