-- Where the caller has this role: '' for everywhere, an org, or an org's site. Every access check and
-- every row policy starts here.
create or replace function mend._scopes(role text) returns text[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
begin
    if mend._serves_everyone(mend._rank(role)) then
        return array[''];
    end if;
    return array(select g.scope from mend._grants_of(mend._caller(), mend._subject(), role) g);
end;
$$;
