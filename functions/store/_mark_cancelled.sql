-- Notes that a locked task is to close as cancelled, which may have to wait for its undos.
create or replace function mend._mark_cancelled(id bigint, why text) returns void
language plpgsql as $$
begin
    update mend._task t set verdict = 'cancelled', note = why where t.task_id = id;
end;
$$;
