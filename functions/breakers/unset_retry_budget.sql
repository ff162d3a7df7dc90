create or replace function mend.unset_retry_budget(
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
    meter constant bigint := (
        select b.meter_id from mend._retry_budget b
        where b.queue_id = q.queue_id and b.scope = mend._scope(q.org, q.site));
    was_set constant boolean := mend._unset('unset_retry_budget', 'mend._retry_budget', q, '{}', reason);
begin
    perform mend._drop_counts(array[meter]);
    return was_set;
end;
$$;

comment on function mend.unset_retry_budget is
'Removes the retry budget of exactly this org and site. Role: admin.';
