create or replace function mend.unset_budget(
    queue text,
    per interval default null,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    return mend._unset('unset_budget', 'mend._budget', mend._queue_for(queue, 'admin', org, site),
        jsonb_strip_nulls(jsonb_build_object('per', mend._span(per, 'per'))), reason);
end;
$$;

comment on function mend.unset_budget is 'Removes the budget for one period, or all of them. Role: admin.';
