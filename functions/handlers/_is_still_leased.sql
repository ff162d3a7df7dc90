-- Whether a token still holds its task, which is then locked until the transaction ends.
create or replace function mend._is_still_leased(id bigint, given_token bigint) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    perform mend._lock_lease(id, given_token);
    return true;
exception when sqlstate 'MN001' then
    return false;
end;
$$;
