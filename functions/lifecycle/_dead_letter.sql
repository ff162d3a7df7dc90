-- Makes dead letters of tasks that have their verdict, files them, and tells any that served a parent.
create or replace function mend._dead_letter(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    children bigint[];
begin
    with buried as (
        update mend._task t
        set state = 'dead', child_id = null, stale_at = null, deadline_at = null, warn_at = null, probing = null,
            note = case when t.begun_step is not null
                then format('Step %s was begun and never checkpointed, so its effect is unknown.', t.begun_step) end
        where t.task_id = any (ids)
        returning t.task_id, t.parent_id
    )
    select array_agg(b.task_id) into children from buried b where b.parent_id is not null;

    perform mend._join_incidents(q, ids);
    perform mend._child_ended(c) from unnest(children) c;
end;
$$;
