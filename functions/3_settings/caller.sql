-- Works out who is calling, and in which scopes they have a role. The caller is a database role and, under a trusted
-- gateway such as PostgREST, also the end user named in the request's claims, who is called the subject. Each row of
-- mend._grant gives one of them a rank in a scope, from 1 for `viewer` to 4 for `admin`, and a rank includes those
-- below it. mend._scopes gives the full answer, and mend._surely_may_work is a cheaper test for the fast paths (see
-- "Fast paths" in docs/CONTRIBUTING.md).

-- The keys of the scopes in which the caller has this role or a higher one. A key is '' for everywhere, an org, or an
-- org's site. The checks in authorize.sql and the row policies all start here.
create or replace function mend._scopes(role text) returns text[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
begin
    if mend._has_global_rank(mend._rank(role)) then
        return array[''];
    end if;
    return array(select g.scope from mend._grants_of(mend._caller(), mend._subject(), role) g);
end;
$$;

-- The unexpired grants, of at least this role, that the database role `member` has or inherits, or that were made to a
-- gateway's `subject`.
create or replace function mend._grants_of(member name, subject text, role text) returns setof mend._grant
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    member_id constant regrole := to_regrole(quote_ident(member));
    roles text[] := array[member::text];
begin
    -- current_user is pg_mend's owner here. Its members, and superusers, are admins of everything.
    if pg_has_role(member_id, current_user, 'usage') then
        return next row(member, true, mend._rank('admin'), null, null, '', null)::mend._grant;
        return;
    end if;

    if member_id is null or exists (select from pg_auth_members m where m.member = member_id) then
        roles := array(
            with recursive inherited (id) as (
                select member_id::oid
                union
                select m.roleid from inherited i join pg_auth_members m on m.member = i.id
            )
            select pg_get_userbyid(i.id)::text from inherited i where pg_has_role(member_id, i.id, 'usage')
        );
    end if;

    return query
    select * from mend._grant g
    -- The parameter `member` is a name, which gives every text variable here the collation "C". The index on
    -- `principal` has the default collation, and could not be used under another.
    where g.principal = any ((roles || subject) collate "default")
        and case when g.is_role then g.principal = any (roles) else g.principal = subject end
        and g.rank >= mend._rank(role) and (g.expires_at is null or g.expires_at > now);
end;
$$;

-- Whether the caller's database role may work on this org and site, found without the recursive query of
-- mend._grants_of. True is final. After false the calling function must ask mend._scopes, since the access may be that
-- of a gateway's subject.
create or replace function mend._surely_may_work(org text, site text) returns boolean
language sql stable as $$
    select mend._has_global_rank(mend._rank('worker')) or mend._role_may_work(org, site);
$$;

-- Whether the caller is a role that was itself granted this rank everywhere and with no expiry, or has the rights of
-- pg_mend's owner. These are the two usual callers, and they need no check on each task.
create or replace function mend._has_global_rank(least_rank integer) returns boolean
language plpgsql stable as $$
begin
    perform from mend._grant g
    where g.principal = mend._caller()::text collate "default" and g.rank >= least_rank
        and g.is_role and g.org is null and g.expires_at is null;
    if found then
        return true;
    end if;
    return pg_has_role(mend._caller(), current_user, 'usage');
end;
$$;

-- Whether the caller's database role has or inherits an unexpired grant to work on this org and site.
create or replace function mend._role_may_work(for_org text, for_site text) returns boolean
language plpgsql stable as $$
begin
    perform from mend._grant g
    where g.scope = any (mend._enclosing(for_org, for_site)) and g.is_role and g.rank >= mend._rank('worker')
        and (g.expires_at is null or g.expires_at > mend.now())
        and pg_has_role(mend._caller(), to_regrole(quote_ident(g.principal)), 'usage')
    limit 1;
    return found;
end;
$$;

-- The database role that made the call. Inside a definer function current_user is the owner instead.
create or replace function mend._caller() returns name
language sql stable as $$
    select coalesce(nullif(pg_catalog.current_setting('role'), 'none')::name, session_user);
$$;

-- The end user that a trusted gateway acts for, or null. Any session can set request.jwt.claims, so the claims count
-- only if the session's login is in mend._gateway.
create or replace function mend._subject() returns text
language plpgsql stable as $$
declare
    claims constant text := current_setting('request.jwt.claims', true);
begin
    if coalesce(claims, '') = '' then
        return null;
    end if;
    return (select claims::jsonb ->> 'sub' from mend._gateway g where g.login = session_user);
end;
$$;

create or replace function mend._rank(role text) returns integer
language sql immutable as $$
    select pg_catalog.array_position('{viewer,worker,operator,admin}'::text[], role);
$$;
