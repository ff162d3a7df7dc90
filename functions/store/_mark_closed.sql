-- Closes locked tasks. `results` runs parallel to `ids`. Returns the incidents that they left, and those of
-- the tasks that have a parent or a child.
create or replace function mend._mark_closed(
    ids bigint[], final_state text, final_note text, results jsonb[], out incidents bigint[], out relatives bigint[]
)
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    keyed bigint[];
begin
    with closed as (
        update mend._task t
        set state = final_state, closed_at = moment, note = final_note, result = u.result,
            token = null, probing = null, stale_at = null, deadline_at = null, warn_at = null
        from unnest(ids, results) u (task_id, result)
        where t.task_id = any (array[u.task_id])
        returning t.task_id, t.incident_id, t.key, coalesce(t.parent_id, t.child_id) as relative
    ),
    gone as (
        delete from mend._incident_task m
        where m.ctid = any (array(
            select mend._membership(c.incident_id, c.task_id) from closed c where c.incident_id is not null))
    )
    select
        array_agg(c.incident_id) filter (where c.incident_id is not null),
        array_agg(c.task_id) filter (where c.relative is not null),
        array_agg(c.task_id) filter (where c.key is not null)
    into incidents, relatives, keyed
    from closed c;

    if keyed is not null then
        perform mend._free_keys(keyed);
    end if;
end;
$$;
