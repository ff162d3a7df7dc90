create or replace function mend._count_undo(id bigint, name text) returns void
language plpgsql as $$
begin
    update mend._task t
    set undos = coalesce(t.undos, '{}') || jsonb_build_object(name, coalesce((t.undos -> name)::integer, 0) + 1)
    where t.task_id = id;
end;
$$;
