-- Writes a locked task as it is. A transaction whose snapshot is older then cannot lock it and miss what was added.
create or replace function mend._touch(id bigint) returns void
language plpgsql as $$
begin
    update mend._task t set note = t.note where t.task_id = id;
end;
$$;
