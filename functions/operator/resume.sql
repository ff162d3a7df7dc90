create or replace function mend.resume(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'operator', org, site);
begin
    perform from mend._queue s where s.queue_id = q.queue_id for no key update;
    perform mend._lift_holds(q.queue_id, q.org, q.site);

    update mend._pause p
    set paused_at = null, reason = null, resumed_at = mend.now()
    where p.queue_id = q.queue_id and p.scope = mend._scope(q.org, q.site) and p.paused_at is not null;

    perform mend._call_lines(q.queue_id, mend._scope(q.org, q.site), 'pause');
    perform mend._refresh_queue(q, moves_gates => false);
    perform mend._log('resume', q, reason);
end;
$$;

comment on function mend.resume is
'Ends the pause of the same org and site, and starts `max_age` afresh. Also lifts the hold that an `auth` '
'or `quota` failure put on a sweep. Role: operator.';
