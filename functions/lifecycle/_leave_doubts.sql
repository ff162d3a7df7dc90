-- Locked tasks are about to close. What they leave in doubt will be told to a person, once a worker that may still be
-- in the step has had a while to report it.
create or replace function mend._leave_doubts(ids bigint[], is_success boolean) returns void
language plpgsql as $$
begin
    if not is_success then
        delete from mend._doubt d where d.stand_in_id = any (ids);
    end if;
    perform from mend._doubt d where d.task_id = any (ids) limit 1;
    if not found then
        return;
    end if;

    -- A success answers for the step that it ends in. One that the handler went past matters only if it has an undo.
    delete from mend._doubt d
    where is_success and d.task_id = any (ids) and (
        select t.token = any (d.tokens) or mend._undo_queue(t, d.step) is null
        from mend._task t where t.task_id = d.task_id);
    update mend._doubt d
    set tell_at = mend.now() + (select least(t.lease, '10 minutes') from mend._task t where t.task_id = d.task_id)
    where d.task_id = any (ids);
end;
$$;
