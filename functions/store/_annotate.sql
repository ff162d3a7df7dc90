-- Tells whoever reads these locked tasks something that they should know.
create or replace function mend._annotate(ids bigint[], remark text) returns void
language plpgsql as $$
begin
    update mend._task t set note = remark where t.task_id = any (ids);
end;
$$;
