create or replace function mend.pause(
    queue text,
    reason text default null,
    org text default null,
    site text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'operator', org, site);
begin
    perform mend._set(
        'pause', 'mend._pause', q, '{}',
        jsonb_build_object('paused_at', mend.now(), 'reason', mend._clean(reason, 8192)), null, reason);
    if not (mend._door(q)).leases then
        raise notice 'the retries of queue % are paused, but its new rows still run', quote_literal(queue)
            using hint = 'pg_mend does not stand between the table and its workers. To stop those, stop the workers.';
    end if;
end;
$$;

comment on function mend.pause is
'Stops claims, hand-outs and requeues in a queue, or in one org or site of it. Failures are still '
'recorded, and the new rows of a watched or attached table still run. Role: operator.';
