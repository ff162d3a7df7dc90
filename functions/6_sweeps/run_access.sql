-- The access checks of a sweep's runs. Every SECURITY DEFINER function that takes a run's id calls mend._run_for, since
-- a caller can reach each of them directly. mend._require_safe_source protects the other side, a privileged caller,
-- from code in a source that a lesser role registered.

-- Returns a run, or raises unless the caller is a worker for its org and site. With `must_be_running` it also locks the
-- run, and raises if the run has ended.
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

-- Raises if reading a sweep's source would give the role that registered it more rights than it has. next_items reads
-- the source with its caller's rights, and a view can run any code. So the login may not be pg_mend's owner, a
-- superuser or, for one org's sweep, a worker for other orgs, unless the registrant is a member of that login or of the
-- owner. The callers are SECURITY DEFINER, so current_user is the owner here.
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
