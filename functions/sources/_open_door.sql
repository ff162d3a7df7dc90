-- Makes a table or view the source of a locked queue's work.
create or replace function mend._open_door(q mend._queue, new_door text, s mend._source, wanted_role text) returns void
language plpgsql as $$
begin
    perform mend._require(q.queue_id <> 0, 'queue', q.name, 'a queue of your own making');
    perform mend._require_same_rows(q, s);

    if q.door <> 'tasks' then
        perform mend._require_door(q, new_door);
        -- Only a watched table has no key column here.
        perform mend._wrong_state(
            format('queue %L was made by %s', q.name, case when x.key_column is null then 'watch' else 'attach' end),
            'Call mend.detach first. Its tasks are kept.')
        from mend._source x
        where x.queue_id = q.queue_id and (x.key_column is null) <> (s.key_column is null);
    elsif q.handler is not null
        or exists (select from mend._step x where x.queue_id = q.queue_id)
        or exists (select from mend._compensation x where x.undo_queue_id = q.queue_id)
        or exists (select from mend._recovery x where x.recovery_queue_id = q.queue_id)
        or exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and (t.key is null or new_door = 'sweep')
        )
    then
        perform mend._wrong_state(
            format('queue %L is in use for tasks', q.name), 'Give this source a queue of its own.');
    end if;

    s.queue_id := q.queue_id;
    delete from mend._source x where x.queue_id = q.queue_id;
    insert into mend._source select (s).*;
    update mend._queue x
    set door = new_door, run_as = mend._run_as(q, wanted_role), door_opened_at = coalesce(x.door_opened_at, mend.now())
    where x.queue_id = q.queue_id;
    perform mend._refresh_queue(q);
end;
$$;
