-- The one way for tasks to close. The caller has locked them. `results` runs parallel to `ids`.
create or replace function mend._close(
    ids bigint[],
    final_state text,
    final_note text default null,
    results jsonb[] default null
) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    closed record;
    incidents bigint[];
    relatives bigint[];
    t mend._task;
begin
    for closed in
        update mend._task s
        set state = final_state, closed_at = moment, note = final_note, result = u.result,
            token = null, probing = null, stale_at = null, deadline_at = null, warn_at = null
        from unnest(ids, results) u (task_id, result)
        where s.task_id = any (array[u.task_id])
        returning s.task_id, s.incident_id, coalesce(s.parent_id, s.child_id) as relative
    loop
        if closed.incident_id is not null then
            incidents := incidents || closed.incident_id;
        end if;
        if closed.relative is not null then
            relatives := relatives || closed.task_id;
        end if;
    end loop;

    if relatives is not null then
        for t in select * from mend._task s where s.task_id = any (relatives) order by s.parent_id desc loop
            perform mend._call_off_recovery(t), mend._child_ended(t.task_id);
        end loop;
    end if;
    if incidents is not null then
        perform mend._close_empty_incidents(incidents);
    end if;
end;
$$;
