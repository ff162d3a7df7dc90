create or replace function mend.unset_policy(
    queue text,
    step text default null,
    class text default null,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return mend._unset('unset_policy', 'mend._policy', mend._queue_for(queue, 'admin', org, site),
        jsonb_build_object('step', step, 'class', mend._fold(class)), reason);
end;
$$;

comment on function mend.unset_policy is
'Removes what `set_policy` set for exactly this step, class, org and site. Role: admin.';
