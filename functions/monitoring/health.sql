create or replace function mend.health() returns table (name text, ok boolean, detail text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
begin
    return query
    select f.name, f.problem is null, coalesce(f.problem || '. ' || f.advice, f.all_is_well)
    from (
        select * from mend._check_work(scopes)
        union all
        -- The server's own state is the business of those who see all of it.
        select * from mend._check_storage() where '' = any (scopes)
        union all
        select * from mend._check_privileges() where '' = any (scopes)
    ) f;
end;
$$;

comment on function mend.health is
'Checks `poller`, `overdue`, `stalled`, `retention`, `sources`, `looks`, `alerts`, `snapshot`, `bloat` and '
'`privileges`, the last three only for those who see every org. A check that fails says what to do. Role: viewer.';
