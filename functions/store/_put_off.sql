-- Running to waiting, without a failure. A task that its worker `has_tried` is no longer held for the last one.
create or replace function mend._put_off(
    q mend._queue, ids bigint[], due_at timestamptz, has_tried boolean default false
)
returns void
language plpgsql as $$
begin
    update mend._task t
    set state = 'waiting', run_at = due_at, token = null, probing = null, step = null,
        verdict = case when not has_tried then t.verdict end
    where t.task_id = any (ids);

    if due_at <= mend.now() then
        perform mend._wake(q);
    end if;
end;
$$;
