-- The half of create_queue that needs the owner's rights.
create or replace function mend._save_queue(
    queue text,
    org text,
    site text,
    owner text,
    lease interval,
    deadline interval,
    handler text,
    run_as text,
    notify boolean,
    reset text[],
    reason text
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._own_queue(queue, org, site);
    changes constant jsonb := jsonb_build_object(
        'owner', mend._name(owner, 'owner'),
        'lease', mend._span(lease, 'lease', '1 ms'),
        'deadline', mend._span(deadline, 'deadline', '1 ms'),
        'handler', handler,
        'notify', notify
    );
begin
    if handler is not null then
        perform mend._require_door(q, 'tasks');
    end if;
    if handler is not null or run_as is not null then
        update mend._queue s set run_as = mend._run_as(q, _save_queue.run_as) where s.queue_id = q.queue_id;
    end if;
    perform mend._upsert('mend._queue', jsonb_build_object('queue_id', q.queue_id), changes, reset);
    perform mend._refresh_queue(q, moves_gates => false);
    perform mend._log('create_queue', q, reason, changes || jsonb_build_object('run_as', run_as, 'reset', reset));
end;
$$;
