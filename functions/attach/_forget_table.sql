-- The half of detach that needs the owner's rights. Returns the source that the queue had.
create or replace function mend._forget_table(queue text, reason text) returns mend._source
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
    s mend._source;
    stranded bigint;
begin
    if q.door = 'tasks' then
        return s;
    end if;
    perform mend._require_door(q, 'table');

    -- What the trigger has left for the poller becomes tasks, which are kept.
    perform mend._take_in(
        q, array(select x.sighting_id from mend._sighting x where x.queue_id = q.queue_id and x.origin = 'capture'),
        null, is_at_once => false);

    update mend._queue x set door = 'tasks', run_as = null where x.queue_id = q.queue_id;
    delete from mend._source x where x.queue_id = q.queue_id returning * into s;
    delete from mend._watch x where x.queue_id = q.queue_id;
    delete from mend._look x where x.queue_id = q.queue_id;
    delete from mend._known_row x where x.queue_id = q.queue_id;
    delete from mend._sighting x where x.queue_id = q.queue_id;
    perform mend._free_slots(q.queue_id);

    select count(*) into stranded from mend._task t
    where t.queue_id = q.queue_id and t.closed_at is null and t.state in ('waiting', 'running');
    if stranded > 0 then
        raise warning '% of the tasks of queue % still wait for a retry or its outcome', stranded, quote_literal(queue)
            using hint = 'Nothing follows their rows until you call mend.watch or mend.attach again.';
    end if;
    perform mend._refresh_queue(q), mend._log('detach', q, reason);
    return s;
end;
$$;
