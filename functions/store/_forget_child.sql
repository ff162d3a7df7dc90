-- A locked task no longer waits for its child. The caller moves it on.
create or replace function mend._forget_child(id bigint) returns void
language plpgsql as $$
begin
    update mend._task t set child_id = null where t.task_id = id;
end;
$$;
