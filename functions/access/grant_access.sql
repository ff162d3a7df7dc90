create or replace function mend.grant_access(
    principal text,
    role text,
    org text default null,
    site text default null,
    expires_at timestamptz default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
#variable_conflict use_column
declare
    scoped constant mend._queue := mend._scope_for('admin', org, site);
    names_a_role constant boolean := exists (select from pg_roles r where r.rolname::text = principal);
    own_expiry timestamptz;
begin
    role := mend._role(role);
    principal := mend._name(coalesce(principal, ''), 'principal');
    perform mend._require(site is null or org is not null, 'site', site, 'given together with its org');

    select max(coalesce(g.expires_at, 'infinity')) into own_expiry
    from mend._grants_of(mend._caller(), mend._subject(), 'admin') g
    where g.scope = any (mend._enclosing(scoped.org, scoped.site));
    if coalesce(expires_at, 'infinity') > own_expiry then
        raise exception 'permission denied: your own access ends at %', own_expiry
            using errcode = '42501', hint = 'Pass an expires_at no later than that.';
    end if;

    -- Every visitor of a gateway shares its roles, so opening pg_mend to one is not a tenant's decision.
    if names_a_role and mend._subject() is not null and '' <> all (mend._scopes('admin')) then
        raise exception 'permission denied: % is a database role', quote_literal(principal)
            using errcode = '42501', hint = 'Through a gateway, only an admin of all organizations may grant to one.';
    end if;
    if org is not null or expires_at is not null then
        perform mend._require_row_security(principal, 'principal');
    end if;

    if not names_a_role and not exists (select from mend._gateway) then
        raise warning 'there is no database role %', quote_literal(principal)
            using hint = 'The grant is kept for a gateway''s user of that name; see mend.trust_gateway.';
    end if;

    if expires_at is null and exists (
        select from mend._grant g
        where (g.principal, g.is_role, g.scope, g.rank)
            = (grant_access.principal, names_a_role, mend._scope(grant_access.org, grant_access.site), mend._rank(role))
            and g.expires_at is not null
    ) then
        raise warning 'the % access of % was temporary, and is now permanent', role, quote_literal(principal)
            using hint = 'Pass expires_at to keep it temporary. To restore privileges, call mend.repair_privileges().';
    end if;

    insert into mend._grant (principal, is_role, rank, org, site, scope, expires_at)
    values (principal, names_a_role, mend._rank(role), org, site, mend._scope(org, site), expires_at)
    on conflict (principal, is_role, scope, rank) do update set expires_at = excluded.expires_at;

    perform mend._sync_privileges(array[principal]);
    perform mend._log('grant_access', scoped, reason,
        jsonb_build_object('principal', principal, 'role', role, 'expires_at', expires_at));
end;
$$;

comment on function mend.grant_access is
'Gives a database role, or a gateway''s user, the role `viewer`, `worker`, `operator` or `admin`; each '
'includes those before it. With no `org` it holds everywhere. A database role also gets the GRANTs it '
'needs. Nobody can grant beyond their own scope or expiry. Role: admin.';
