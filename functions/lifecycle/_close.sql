-- Closes locked tasks, and with them what they leave without a purpose. `results` runs parallel to `ids`.
create or replace function mend._close(
    ids bigint[],
    final_state text,
    final_note text default null,
    results jsonb[] default null
) returns void
language plpgsql as $$
declare
    closed constant record := mend._mark_closed(ids, final_state, final_note, results);
    t mend._task;
begin
    if final_state <> 'succeeded' then
        delete from mend._doubt d where d.stand_in_id = any (ids);
        -- Its worker may still be in the step, and gets a while to report it.
        update mend._doubt d
        set tell_at = mend.now() + (select least(s.lease, '10 minutes') from mend._task s where s.task_id = d.task_id)
        where d.task_id = any (ids);
    end if;
    if closed.relatives is not null then
        for t in select * from mend._task s where s.task_id = any (closed.relatives) order by s.parent_id desc loop
            perform mend._call_off_recovery(t), mend._child_ended(t.task_id);
        end loop;
    end if;
    if closed.incidents is not null then
        perform mend._close_empty_incidents(closed.incidents);
    end if;
end;
$$;
