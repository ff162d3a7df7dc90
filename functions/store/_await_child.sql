-- To recovering or compensating: a locked task waits for its recovery, or for its next undo.
-- `on_success` is what a recovery's success will mean.
create or replace function mend._await_child(id bigint, new_state text, child bigint, on_success text) returns void
language plpgsql as $$
begin
    -- A deadline still binds a recovery, but an undo has to finish however long it takes.
    update mend._task t
    set state = new_state, child_id = child, on_recovery = coalesce(on_success, t.on_recovery),
        verdict = coalesce(t.verdict, 'held'), run_at = null, token = null, probing = null, stale_at = null,
        step = case when t.token is null then t.step end,
        deadline_at = case when new_state = 'recovering' then t.deadline_at end,
        warn_at = case when new_state = 'recovering' then t.warn_at end
    where t.task_id = id;
end;
$$;
