-- Where the catalog's privileges differ from what mend._grant and mend._gateway call for, and the command that
-- mends each. Only for these roles, or with null for everyone. A user's own grant that only reads is no fault.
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

    held as materialized (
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
    from held as h
    where h.grantee = 0 or not (h.is_for_gateways or h.has_grant)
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
        select h.name, h.privilege_type, h.columns, h.target from held as h
    ) as m;
$$;
