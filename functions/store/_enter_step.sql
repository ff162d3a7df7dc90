-- `gated_as` is the name under which the step has a place behind breakers and limits, or null for none.
create or replace function mend._enter_step(id bigint, name text, gated_as text) returns void
language plpgsql as $$
begin
    update mend._task t set step = gated_as, begun_step = coalesce(name, t.begun_step) where t.task_id = id;
end;
$$;
