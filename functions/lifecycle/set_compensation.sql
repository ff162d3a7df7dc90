create or replace function mend.set_compensation(
    queue text,
    step text,
    undo_queue text,
    org text default null,
    site text default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
begin
    perform mend._set('set_compensation', 'mend._compensation', q,
        jsonb_build_object('step', mend._name(coalesce(step, ''), 'step')),
        jsonb_build_object('undo_queue_id', mend._child_queue(q, undo_queue, 'undo_queue')), null, reason);
end;
$$;

comment on function mend.set_compensation is
'Names the queue that undoes a step after a permanent failure, a missed deadline or `cancel`. Undo tasks '
'carry `{task_id, payload, step, result}` and run one at a time, last step first. Role: admin of both '
'queues.';
