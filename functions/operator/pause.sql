create or replace function mend.pause(
    queue text,
    reason text default null,
    org text default null,
    site text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._set(
        'pause', 'mend._pause', mend._queue_for(queue, 'operator', org, site), '{}',
        jsonb_build_object('paused_at', mend.now(), 'reason', mend._clean(reason, 8192)), null, reason);
end;
$$;

comment on function mend.pause is
'Stops claims, hand-outs and requeues in a queue, or in one org or site of it. Failures are still '
'recorded. Role: operator.';
