create or replace function mend.has_org_access(
    org text,
    principal text default null,
    role text default 'viewer',
    site text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
as $$
declare
    wanted constant text := mend._role(role);
    enclosing constant text[] := mend._enclosing(org, site);
begin
    if principal is null or principal = mend._actor() then
        return mend._scopes(wanted) && enclosing;
    end if;

    if not mend._scopes('admin') && enclosing then
        perform mend._forbid('admin', 'asking about another principal');
    end if;
    return exists (select from mend._grants_of(principal::name, principal, wanted) g where g.scope = any (enclosing));
end;
$$;

comment on function mend.has_org_access is
'Whether the caller, or `principal`, has at least `role` in an organization. Only an admin of it may ask '
'about another principal. Safe to use in your own row policies.';
