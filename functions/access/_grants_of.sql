-- The live grants, of at least this role, that a database role inherits or a gateway's subject holds.
create or replace function mend._grants_of(member name, subject text, role text) returns setof mend._grant
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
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
        and g.rank >= mend._rank(role) and (g.expires_at is null or g.expires_at > moment);
end;
$$;
