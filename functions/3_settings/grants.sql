-- The public functions that give, take and test access, and that say which gateways are trusted. A grant is a row of
-- mend._grant, which gives a principal a role in a scope, and a principal is a database role or a gateway's user.
-- caller.sql reads those rows in each access check. A database role also needs PostgreSQL's own privileges to call
-- pg_mend at all, so each change here has privileges.sql bring those up to date.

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
    scope constant mend._scope := mend._scope_for('admin', org, site);
    names_a_role constant boolean := exists (select from pg_roles r where r.rolname::text = principal);
    own_expiry timestamptz;
begin
    role := mend._role(role);
    principal := mend._name(coalesce(principal, ''), 'principal');
    perform mend._require(site is null or org is not null, 'site', site, 'given together with its org');

    select max(coalesce(g.expires_at, 'infinity')) into own_expiry
    from mend._grants_of(mend._caller(), mend._subject(), 'admin') g
    where g.scope = any (mend._enclosing(scope.org, scope.site));
    if coalesce(expires_at, 'infinity') > own_expiry then
        raise exception 'permission denied: your own access ends at %', own_expiry
            using errcode = '42501', hint = 'Pass an expires_at no later than that.';
    end if;

    -- All of a gateway's users share its database roles, so a grant to such a role would reach every one of them. The
    -- admin of one org may not decide that.
    if names_a_role and mend._subject() is not null and '' <> all (mend._scopes('admin')) then
        raise exception 'permission denied: % is a database role', mend._quote_given(principal)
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
        where (g.principal, g.is_role, g.scope, g.rank) = (
                grant_access.principal, names_a_role, mend._scope_key(grant_access.org, grant_access.site),
                mend._rank(role))
            and g.expires_at is not null
    ) then
        raise warning 'the % access of % was temporary, and is now permanent', role, quote_literal(principal)
            using hint = 'Pass expires_at to keep it temporary. To restore privileges, call mend.repair_privileges().';
    end if;

    insert into mend._grant (principal, is_role, rank, org, site, scope, expires_at)
    values (principal, names_a_role, mend._rank(role), org, site, mend._scope_key(org, site), expires_at)
    on conflict (principal, is_role, scope, rank) do update set expires_at = excluded.expires_at;

    perform mend._sync_privileges(array[principal]);
    perform mend._log('grant_access', null, scope, reason,
        jsonb_build_object('principal', principal, 'role', role, 'expires_at', expires_at));
end;
$$;

comment on function mend.grant_access is
'Gives a database role, or a gateway''s user, the role `viewer`, `worker`, `operator` or `admin`; each '
'includes those before it. With no `org` it holds everywhere. A database role also gets the GRANTs it '
'needs. Nobody can grant beyond their own scope or expiry. Role: admin.';

create or replace function mend.revoke_access(
    principal text,
    role text default null,
    org text default null,
    site text default null,
    reason text default null
) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scope constant mend._scope := mend._scope_for('admin', org, site);
    only_rank constant integer := case when role is not null then mend._rank(mend._role(role)) end;
    revoked integer;
begin
    delete from mend._grant g
    where g.principal = revoke_access.principal
        and (only_rank is null or g.rank = only_rank)
        and mend._covers(array[mend._scope_key(scope.org, scope.site)], g.org, g.site);
    get diagnostics revoked = row_count;

    if revoked > 0 then
        perform mend._sync_privileges(array[principal]);
        perform mend._log('revoke_access', null, scope, reason,
            jsonb_build_object('principal', principal, 'role', role));
    end if;
    return revoked;
end;
$$;

comment on function mend.revoke_access is
'Removes a principal''s grants of one role, or of all, within `org` and `site`, or everywhere. Returns '
'how many. A database role left with none loses its GRANTs too. Role: admin.';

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

create or replace function mend.has_queue_access(
    queue text,
    principal text default null,
    role text default 'viewer'
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q mend._queue;
begin
    select * into q from mend._queue where name = queue;

    -- A queue that the caller cannot see gets the same answer as one that does not exist.
    if not found or not mend._overlaps(mend._scopes('viewer'), q.org, q.site) then
        perform mend._role(role);
        if principal <> mend._actor() then
            perform mend._require_scopes('admin');
        end if;
        return false;
    end if;
    return mend.has_org_access(q.org, principal, role, q.site);
end;
$$;

comment on function mend.has_queue_access is
'Asks `has_org_access` about the queue''s organization. False for a queue that does not exist.';

create or replace function mend.trust_gateway(login text, roles text[] default null, reason text default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
#variable_conflict use_column
declare
    scope constant mend._scope := mend._scope_for('admin', null, null);
    former constant text[] := (select g.roles from mend._gateway g where g.login = trust_gateway.login);
    role text;
begin
    -- Trust never expires, and a trusted login can act as any user. An admin whose access expires could otherwise use
    -- it to keep that access.
    if not exists (
        select from mend._grants_of(mend._caller(), mend._subject(), 'admin') g
        where g.org is null and g.expires_at is null
    ) then
        perform mend._forbid('admin', 'trusting a gateway on access that expires');
    end if;

    roles := coalesce(roles, former, array(select r.rolname::text from pg_roles r where r.rolname = 'authenticated'));
    foreach role in array roles || login loop
        perform mend._require(to_regrole(quote_ident(role)) is not null, 'role', role, 'an existing database role');
    end loop;
    perform mend._require_row_security(r, 'roles') from unnest(roles) r;

    insert into mend._gateway (login, roles) values (login, roles)
    on conflict (login) do update set roles = excluded.roles;
    perform mend._sync_privileges(roles || former);
    perform mend._log('trust_gateway', null, scope, reason, jsonb_build_object('login', login, 'roles', roles));
end;
$$;

comment on function mend.trust_gateway is
'Under this login, `sub` in `request.jwt.claims` is the principal. `roles` are the database roles that '
'the gateway switches to for signed-in users, by default `authenticated`: they get the GRANTs to call '
'pg_mend, but no access of their own. Role: admin, everywhere and with no expiry.';

create or replace function mend.distrust_gateway(login text, reason text default null) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scope constant mend._scope := mend._scope_for('admin', null, null);
    former text[];
begin
    delete from mend._gateway g where g.login = distrust_gateway.login returning g.roles into former;
    if not found then
        return false;
    end if;
    perform mend._sync_privileges(former);
    perform mend._log('distrust_gateway', null, scope, reason, jsonb_build_object('login', login));
    return true;
end;
$$;

comment on function mend.distrust_gateway is
'Undoes `trust_gateway`. Returns whether the login was trusted. Role: admin, everywhere.';

create or replace view mend.grants with (security_invoker = true) as
select
    g.principal,
    g.is_role,
    ('{viewer,worker,operator,admin}'::text[])[g.rank] as role,
    g.org,
    g.site,
    g.expires_at
from mend._grant as g;

comment on view mend.grants is 'The grants within the scopes that the caller administers.';
comment on column mend.grants.principal is 'A database role, or a gateway''s user.';
comment on column mend.grants.is_role is 'Whether it is a database role.';
comment on column mend.grants.role is '`viewer`, `worker`, `operator` or `admin`.';
comment on column mend.grants.org is 'The organization, if any.';
comment on column mend.grants.site is 'The site, if any.';
comment on column mend.grants.expires_at is 'When it ends, if ever.';

-- Checks the name of a role, and returns it in lower case.
create or replace function mend._role(role text) returns text
language sql stable as $$
    select mend._word(coalesce(role, ''), 'role', '{viewer,worker,operator,admin}');
$$;

-- Refuses a database role that has BYPASSRLS, for access that is meant to be limited. Row policies do not bind such a
-- role, so its SELECT privileges would show it the rows of every org.
create or replace function mend._require_row_security(role text, argument text) returns void
language plpgsql stable as $$
begin
    perform mend._require(
        false, argument, role, 'a role without BYPASSRLS, unless it is granted access everywhere and with no expiry')
    from pg_roles r
    where r.rolname::text = role and r.rolbypassrls and not pg_has_role(r.oid, current_user, 'usage');
end;
$$;
