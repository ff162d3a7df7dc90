create or replace function mend.unset_auto_redrive(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    return mend._unset(
        'unset_auto_redrive', 'mend._auto_redrive', mend._queue_for(queue, 'admin', org, site), '{}', reason);
end;
$$;

comment on function mend.unset_auto_redrive is
'Starts no more automatic redrives for exactly this org and site. Role: admin.';
