create or replace function mend.set_recovery(
    queue text,
    recovery_queue text,
    step text default null,
    class text default null,
    on_success text default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
begin
    perform mend._set('set_recovery', 'mend._recovery', q,
        jsonb_build_object('step', mend._name(step, 'step'), 'class', mend._class(q, class)),
        jsonb_build_object(
            'recovery_queue_id', mend._child_queue(q, recovery_queue, 'recovery_queue'),
            'on_success', mend._word(on_success, 'on_success', '{retry,resolve}')
        ),
        reset, reason);
end;
$$;

comment on function mend.set_recovery is
'Names the queue that tries to mend a task which has no retry left, once per task. Its tasks carry '
'`{task_id, queue, key, payload, step, class, message}`. `on_success` is `retry` (the default) or '
'`resolve`. Role: admin of both queues.';
