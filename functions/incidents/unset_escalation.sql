create or replace function mend.unset_escalation(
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
    perform mend._look_again_in(q);
    return mend._unset('unset_escalation', 'mend._ladder', q, '{}', reason);
end;
$$;

comment on function mend.unset_escalation is 'Removes the ladder of exactly this org and site. Role: admin.';
