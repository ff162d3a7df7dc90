-- Checks a queue that `work` was asked for by name, so that a mistake is an error and not an idle worker.
create or replace function mend._require_handlers(queue text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scopes constant text[] := mend._scopes('worker');
begin
    if mend._served_by(mend._queue_within(queue, 'worker', scopes)) is distinct from 'work' then
        perform mend._wrong_state(
            format('queue %L has no SQL handler', queue),
            'Give it one with mend.create_queue or mend.set_steps.');
    end if;
    perform mend._served_queue(queue, scopes);
end;
$$;
