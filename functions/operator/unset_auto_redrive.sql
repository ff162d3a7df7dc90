create or replace function mend.unset_auto_redrive(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
begin
    perform mend._end_redrive(r, 'cancelled') from mend._redrive r
    where r.queue_id = q.queue_id and r.state = 'releasing' and r.within is not null
        and mend._covers(array[mend._scope(q.org, q.site)], r.org, r.site)
    for update;
    return mend._unset('unset_auto_redrive', 'mend._auto_redrive', q, '{}', reason);
end;
$$;

comment on function mend.unset_auto_redrive is
'Starts no more automatic redrives for exactly this org and site, and stops those under way. Role: admin.';
