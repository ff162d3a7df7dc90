create or replace function mend.unset_retention(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return mend._unset('unset_retention', 'mend._retention', mend._queue_for(queue, 'admin', org, site), '{}', reason);
end;
$$;

comment on function mend.unset_retention is
'Removes the retention of exactly this org and site. Role: admin.';
