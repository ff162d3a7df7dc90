-- next_items reads a source with its caller's rights, and a view can run any code. So a source is never
-- read under a login that would give its registrant more: the owner's, a superuser's or, for a tenant's
-- sweep, one that serves all tenants.
create or replace function mend._require_safe_source(q mend._queue) returns void
language plpgsql as $$
declare
    registrant constant regrole := to_regrole(quote_ident(q.run_as));
begin
    if pg_has_role(registrant, session_user, 'member') or pg_has_role(registrant, current_user, 'member') then
        return;
    end if;
    if pg_has_role(session_user, current_user, 'member')
        or (q.org is not null and exists (
            select from mend._grants_of(mend._caller(), mend._subject(), 'worker') g
            where g.org is distinct from q.org))
    then
        raise exception 'permission denied: sweep % was registered by %, and this login has more rights',
            quote_literal(q.name), quote_ident(q.run_as)
            using errcode = '42501', hint = 'Run it under that role, or repeat create_sweep with your own run_as.';
    end if;
end;
$$;
