-- Keeps PostgreSQL's privileges on the schema `mend` in line with pg_mend's own grants. Every database role that has a
-- grant needs the same privileges, whatever its rank and scope, because the access checks and row policies do the
-- limiting. mend._privilege_faults compares the catalog with what is needed, and mend._repair_privileges runs the GRANT
-- and REVOKE commands that close the gap. The installer and the functions of grants.sql make that repair, and
-- mend.health reports the faults.

create or replace function mend.repair_privileges(reason text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scope constant mend._scope := mend._scope_for('admin', null, null);
    repaired constant integer := mend._repair_privileges(null);
begin
    perform mend._log('repair_privileges', null, scope, reason, jsonb_build_object('repaired', repaired));
    return repaired;
end;
$$;

comment on function mend.repair_privileges is
'Makes the GRANTs that roles with access lack, and revokes the stray privileges that `health` names. Returns '
'how many it changed. Role: admin, everywhere.';

-- Updates the privileges of these principals after their access has changed. A database role that has no grant left and
-- serves no gateway loses all of its privileges.
-- Not for gateways: it runs REVOKE.
create or replace function mend._sync_privileges(roles text[]) returns void
language plpgsql as $$
declare
    member regrole;
begin
    for member in
        select r.oid::regrole from pg_roles r
        where r.rolname = any (roles) and not pg_has_role(r.oid, current_user, 'usage')
            and not exists (select from mend._grant g where g.is_role and g.principal = r.rolname::text)
            and not exists (select from mend._gateway w where r.rolname::text = any (w.roles))
    loop
        execute format('revoke all on all routines in schema mend from %s', member);
        execute format('revoke all on all tables in schema mend from %s', member);
        execute format('revoke all on schema mend from %s', member);
    end loop;
    -- A gateway's user is not a database role, and has no privileges to repair.
    perform mend._repair_privileges(roles) where exists (select from pg_roles r where r.rolname = any (roles));
end;
$$;

-- Fixes the privileges of these roles, or with null those of every role, and returns how many it changed. It touches
-- only what is wrong, because pg_dump omits the grants on any object on which an extension's upgrade ran GRANT.
-- Not for gateways: it runs GRANT and REVOKE.
create or replace function mend._repair_privileges(roles text[]) returns integer
language plpgsql as $$
declare
    command text;
    repaired integer := 0;
begin
    for command in select f.command from mend._privilege_faults(roles) f order by f.is_stray desc, f.command loop
        -- The names come from the catalog, already quoted.
        perform 'pragma:disable:security_warnings';
        execute command;
        repaired := repaired + 1;
    end loop;
    return repaired;
end;
$$;

-- The privileges that are stray or missing, given mend._grant and mend._gateway, each with the command that fixes it.
-- It covers these roles, or with null every role and PUBLIC. A SELECT or EXECUTE that a user granted by hand is not
-- stray, unless it is to PUBLIC, would show mend._route to a role with BYPASSRLS, or is on a function of
-- mend._not_for_gateways and to a role with no grant.
create or replace function mend._privilege_faults(roles text[])
returns table (is_stray boolean, grantee text, privilege text, command text)
language sql as $$
    with concerned as materialized (
        select
            r.oid, r.oid::regrole::text as name,
            r.rolname::text in (select g.principal from mend._grant as g where g.is_role) as has_grant,
            r.rolname::text in (select unnest(w.roles) from mend._gateway as w) as serves_gateway
        from pg_catalog.pg_roles as r
        -- current_user is pg_mend's owner here. Its members have every privilege anyway.
        where (roles is null or r.rolname::text = any (roles)) and not pg_has_role(r.oid, current_user, 'usage')
        union all
        select 0, 'PUBLIC', false, false where roles is null
    ),

    securables as materialized (
        select *, '' as prefix from mend._securables()
        union all
        -- Default privileges count as privileges on what the next release adds.
        select
            case d.defaclobjtype when 'r' then 'tables' when 'S' then 'sequences' else 'routines' end,
            '', d.defaclacl, d.defaclrole, null, d.defaclobjtype <> 'f', 'alter default privileges in schema mend '
        from pg_catalog.pg_default_acl as d
        where d.defaclnamespace = 'mend'::regnamespace and d.defaclobjtype in ('r', 'S', 'f')
            and pg_get_userbyid(d.defaclrole) = current_user
    ),

    existing as materialized (
        select s.target, s.columns, s.owner, s.needed, s.is_for_gateways, s.prefix, a.*, c.name, c.has_grant
        from securables as s
        cross join lateral aclexplode(s.acl) as a
        inner join concerned as c on c.oid = a.grantee and c.oid <> s.owner
    )

    select
        true, h.name,
        format('%s%s on %s%s', h.privilege_type, h.columns, case when h.prefix <> '' then 'future ' end, h.target),
        -- Only its grantor can revoke a privilege, but the owner can take the grant option that it came from.
        format(
            '%srevoke %s%s%s on %s from %s cascade',
            h.prefix, case when h.grantor <> h.owner then 'grant option for ' end, h.privilege_type, h.columns,
            h.target, case when h.grantor <> h.owner then h.grantor::regrole::text else h.name end)
    from existing as h
    where h.grantee = 0 or not (h.is_for_gateways or h.has_grant)
        or h.target = 'table mend._route' and exists (
            select from pg_catalog.pg_roles as b
            where b.rolbypassrls and pg_has_role(b.oid, h.grantee, 'usage') and not pg_has_role(b.oid, h.owner, 'usage')
        )
        or (h.privilege_type not in ('SELECT', 'EXECUTE') and h.privilege_type is distinct from h.needed)
    union all
    select
        false, m.name, format('%s%s on %s', m.needed, m.columns, m.target),
        format('grant %s%s on %s to %s', m.needed, m.columns, m.target, m.name)
    from (
        select c.name, s.needed, s.columns, s.target
        from securables as s
        inner join concerned as c on c.has_grant or (c.serves_gateway and s.is_for_gateways)
        where s.needed is not null
        except
        select h.name, h.privilege_type, h.columns, h.target from existing as h
    ) as m;
$$;

-- Every object of pg_mend's that has privileges, with the privilege that a role with access needs on it, if any.
-- `target` and `columns` are spelled as GRANT takes them. All roles can safely have the same privileges, since a
-- definer function checks access itself, and the other functions run with the caller's rights, which cannot write
-- pg_mend's tables.
create or replace function mend._securables()
returns table (target text, columns text, acl aclitem[], owner oid, needed text, is_for_gateways boolean)
language sql stable as $$
    select 'schema mend', '', n.nspacl, n.nspowner, 'USAGE', true
    from pg_catalog.pg_namespace as n
    where n.nspname = 'mend'
    union all
    select
        'routine ' || p.oid::regprocedure, '', coalesce(p.proacl, acldefault('f', p.proowner)), p.proowner,
        'EXECUTE', p.proname <> all (mend._not_for_gateways())
    from pg_catalog.pg_proc as p
    where p.pronamespace = 'mend'::regnamespace
    union all
    -- Tenants share rows of mend._queue and mend._circuit, but must not read `channel` or `probe_ids` in them. So these
    -- two tables are granted column by column, in the last branch. mend._route holds secrets, which its row policy
    -- would not keep from a role with BYPASSRLS.
    select
        case c.relkind when 'S' then 'sequence ' else 'table ' end || c.oid::regclass, '', c.relacl, c.relowner,
        case when c.relkind <> 'S' and c.relname not in ('_queue', '_circuit', '_route') then 'SELECT' end, true
    from pg_catalog.pg_class as c
    where c.relnamespace = 'mend'::regnamespace and c.relkind in ('r', 'v', 'S')
    union all
    select
        'table ' || c.oid::regclass, format(' (%I)', a.attname), a.attacl, c.relowner,
        case when c.relname in ('_queue', '_circuit') and a.attname not in ('channel', 'probe_ids') then 'SELECT' end,
        true
    from pg_catalog.pg_class as c
    inner join pg_catalog.pg_attribute as a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
    where c.relnamespace = 'mend'::regnamespace and c.relkind in ('r', 'v')
        and (a.attacl is not null or c.relname in ('_queue', '_circuit'));
$$;

-- The functions that a gateway's roles may not call, unless the role has a grant of its own. These run SQL on whatever
-- table or function they are given, so as RPCs they would reach schemas that the gateway does not expose. sql/build.sh
-- fills in the list, from the comment line above each function that starts "Not for gateways".
create or replace function mend._not_for_gateways() returns name[]
language sql stable as $$
    select '{@not_for_gateways@}'::name[];
$$;
