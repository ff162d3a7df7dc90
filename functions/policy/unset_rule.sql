create or replace function mend.unset_rule(
    queue text,
    name text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return mend._unset('unset_rule', 'mend._rule', mend._queue_for(queue, 'admin', org, site),
        jsonb_build_object('name', name), reason);
end;
$$;

comment on function mend.unset_rule is 'Removes a rule. Role: admin.';
