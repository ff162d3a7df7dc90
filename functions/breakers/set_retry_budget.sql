create or replace function mend.set_retry_budget(
    queue text,
    ratio double precision default null,
    min_per_minute integer default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
begin
    perform
        mend._require(ratio between 0 and 1000, 'ratio', ratio, 'from 0 to 1000'),
        mend._require(min_per_minute >= 0, 'min_per_minute', min_per_minute, 'at least 0');
    perform mend._set('set_retry_budget', 'mend._retry_budget', q, '{}',
        jsonb_build_object('ratio', ratio::numeric, 'min_per_minute', min_per_minute), reset, reason);
end;
$$;

comment on function mend.set_retry_budget is
'Limits the retries in any minute to `ratio` (0.2) of that minute''s successes, plus `min_per_minute` '
'(10). The rest wait, and first tries go ahead of them. Role: admin.';
