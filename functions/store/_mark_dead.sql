-- Makes locked tasks dead, for `why` or else the verdict that they have. Returns those that served a parent.
create or replace function mend._mark_dead(ids bigint[], why text default null) returns bigint[]
language plpgsql as $$
declare
    children bigint[];
begin
    with marked as (
        update mend._task t
        set state = 'dead', verdict = coalesce(why, t.verdict), run_at = null, child_id = null, probing = null,
            stale_at = null, deadline_at = null, warn_at = null,
            note = mend._note_on_steps(t.task_id, t.begun_step)
        where t.task_id = any (ids)
        returning t.task_id, t.parent_id
    )
    select array_agg(m.task_id) into children from marked m where m.parent_id is not null;
    return children;
end;
$$;
