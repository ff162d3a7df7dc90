-- Where the caller has this role: '' for everywhere, an org, or an org's site. Every access check and
-- every row policy starts here.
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

-- The live grants, of at least this role, that a database role inherits or a gateway's subject holds.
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
    -- `member` has lent its collation to every variable here, and the index has another.
    where g.principal = any ((roles || subject) collate "default")
        and case when g.is_role then g.principal = any (roles) else g.principal = subject end
        and g.rank >= mend._rank(role) and (g.expires_at is null or g.expires_at > now);
end;
$$;

-- The end user that a trusted gateway speaks for. Any session can set the claims, so the login decides.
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

-- A quick yes for the hot path, without the walk over memberships. A no leaves the question to
-- mend._scopes, since the caller may be a gateway's user.
create or replace function mend._surely_may_work(org text, site text) returns boolean
language sql stable as $$
    select mend._has_global_rank(mend._rank('worker')) or mend._role_may_work(org, site);
$$;

-- Whether this is one of the two usual callers, who need no check on each task: a role that was itself
-- granted this rank everywhere and for good, or the owner.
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

-- Whether the caller's database role inherits a live grant to work on this org and site.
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

create or replace function mend._rank(role text) returns integer
language sql immutable as $$
    select pg_catalog.array_position('{viewer,worker,operator,admin}'::text[], role);
$$;

-- The database role that made the call. Inside a definer function current_user is the owner instead.
create or replace function mend._caller() returns name
language sql stable as $$
    select coalesce(nullif(pg_catalog.current_setting('role'), 'none')::name, session_user);
$$;
