-- A run that the caller works for. With `must_be_running` it is also locked.
create or replace function mend._run_for(id bigint, must_be_running boolean) returns mend._run
language plpgsql as $$
declare
    r mend._run;
begin
    select * into r from mend._run s where s.run_id = id;
    perform mend._authorize('worker', 'run ' || coalesce(id::text, 'NULL'), found, r.org, r.site);

    if must_be_running then
        select * into r from mend._run s where s.run_id = id for no key update;
        if r.status <> 'running' then
            perform mend._wrong_state(
                format('run %s has ended as %s', id, r.status), 'Start another with mend.start_run.');
        end if;
    end if;
    return r;
end;
$$;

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
