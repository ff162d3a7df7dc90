-- Closes locked tasks, and with them what they leave without a purpose. `results` runs parallel to `ids`.
create or replace function mend._close(
    ids bigint[],
    final_state text,
    final_note text default null,
    results jsonb[] default null
) returns void
language plpgsql as $$
declare
    closed record;
    t mend._task;
begin
    perform mend._leave_doubts(ids, final_state = 'succeeded');
    closed := mend._mark_closed(ids, final_state, final_note, results);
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
