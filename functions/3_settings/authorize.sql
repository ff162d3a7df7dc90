-- The access checks that a SECURITY DEFINER function makes before it acts. Each compares the org and site of a queue,
-- task or other object with the scopes in which the caller has a role, which mend._scopes in caller.sql gives. A caller
-- who can see an object but lacks the role gets "permission denied". An object that the caller cannot see is reported
-- as missing, so that an error reveals nothing about another tenant. For `offset 0` and the like, see "Planner idioms"
-- in docs/CONTRIBUTING.md.

-- The queue for a call that acts on one org and site, those that mend._scope_in gives. Refuses a caller who lacks the
-- role there, and an org or site that differs from the queue's own.
create or replace function mend._queue_for(queue text, role text, org text, site text) returns mend._queue
language plpgsql as $$
declare
    scopes constant text[] := mend._scopes(role);
    q constant mend._queue := mend._queue_within(queue, role, scopes);
begin
    if org is not null or site is not null then
        perform
            mend._require(org = q.org, 'org', org, format('left out, or %L as on the queue', q.org)),
            mend._require(site = q.site, 'site', site, format('left out, or %L as on the queue', q.site)),
            mend._name(org, 'org'),
            mend._name(site, 'site');
    end if;
    if not mend._covers(scopes, coalesce(q.org, org), coalesce(q.site, site)) then
        perform mend._forbid(role, 'queue ' || quote_literal(queue));
    end if;
    return q;
end;
$$;

-- The queue named, or with null every queue that overlaps the scopes, except `mend.alerts`.
create or replace function mend._queues_to_read(queue text, scopes text[]) returns setof mend._queue
language plpgsql as $$
begin
    if queue is not null then
        return next mend._queue_within(queue, 'viewer', scopes);
    else
        return query
        select * from mend._queue q where q.queue_id <> 0 and mend._overlaps(scopes, q.org, q.site) order by q.name;
    end if;
end;
$$;

-- A queue whose table or handler the caller may run, which takes logging in as its `run_as` role. A user's trigger or
-- handler can undo SET ROLE and escape a definer function, so the login is the only boundary that holds.
create or replace function mend._served_queue(queue text, scopes text[]) returns mend._queue
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_within(queue, 'worker', scopes);
begin
    if q.run_as is distinct from session_user or mend._caller() <> session_user then
        raise exception 'permission denied: queue % is served only by the login %',
            mend._quote_given(queue), quote_ident(q.run_as)
            using errcode = '42501', hint = 'Log in as that role, with no SET ROLE, or give the queue another run_as.';
    end if;
    return q;
end;
$$;

-- The queue for a call that acts on whichever of its tasks lie within the caller's scopes. It is enough that the scopes
-- overlap the queue, so the calling function must still check each task.
create or replace function mend._queue_within(queue text, role text, scopes text[]) returns mend._queue
language plpgsql as $$
declare
    q mend._queue;
begin
    select * into q from mend._queue where name = queue;
    if found and '' = any (scopes) then
        return q;
    end if;

    if not found and queue = 'mend.alerts' and scopes <> '{}' then
        return mend._alerts_queue();
    end if;
    if q.queue_id is null or not mend._overlaps(scopes, q.org, q.site) then
        perform mend._refuse(role, 'queue ' || quote_nullable(queue),
            q.queue_id is not null and mend._overlaps(mend._scopes('viewer'), q.org, q.site));
    end if;
    return q;
end;
$$;

-- The built-in queue `mend.alerts`, whose id is 0. Its row is inserted on first use, because a row that the installer
-- seeded would collide with the one in a restored dump.
create or replace function mend._alerts_queue() returns mend._queue
language plpgsql as $$
declare
    q mend._queue;
begin
    select * into q from mend._queue where queue_id = 0;
    if not found then
        insert into mend._queue (queue_id, name) values (0, 'mend.alerts') on conflict do nothing;
        select * into strict q from mend._queue where queue_id = 0;
    end if;
    return q;
end;
$$;

-- A queue's row, with no access check. It is for code that has already checked access to a task or run of the queue.
create or replace function mend._queue_by_id(id bigint) returns mend._queue
language plpgsql stable as $$
declare
    whole record;
begin
    select q into strict whole from mend._queue q where q.queue_id = id;
    return whole.q;
end;
$$;

-- Checks the role for a call that belongs to no queue, and returns the call's scope.
create or replace function mend._scope_for(role text, org text, site text) returns mend._scope
language plpgsql as $$
begin
    if not mend._covers(mend._scopes(role), org, site) then
        perform mend._forbid(role, coalesce('org ' || quote_literal(org), 'all organizations'));
    end if;
    return row(mend._name(org, 'org'), mend._name(site, 'site'))::mend._scope;
end;
$$;

-- The scopes in which the caller has a role. Refuses a caller who has it nowhere.
create or replace function mend._require_scopes(role text) returns text[]
language plpgsql as $$
declare
    scopes constant text[] := mend._scopes(role);
begin
    if scopes = '{}' then
        perform mend._forbid(role, 'this function');
    end if;
    return scopes;
end;
$$;

-- Checks the role for a call about one object that was looked up by its id. `what` names the object in the error, as in
-- "task 12", and `was_found` says whether the lookup found it.
create or replace function mend._authorize(role text, what text, was_found boolean, org text, site text)
returns void
language plpgsql as $$
begin
    if not (was_found and mend._covers(mend._scopes(role), org, site)) then
        perform mend._refuse(role, what, was_found and mend._covers(mend._scopes('viewer'), org, site));
    end if;
end;
$$;

-- Whether an incident is visible within these scopes. An incident spans the sites of an org, and is visible to each
-- site that has a task in it. This must agree with the policy for mend._incident in sql/row_policies.sql.
create or replace function mend._sees_incident(scopes text[], i mend._incident) returns boolean
language plpgsql stable as $$
begin
    if mend._covers(scopes, i.org, i.site) then
        return true;
    end if;
    return mend._overlaps(scopes, i.org, null) and exists (
        select from mend._incident_task m
        cross join lateral (select s.org, s.site from mend._task s where s.task_id = m.task_id offset 0) t
        where m.incident_id = i.incident_id and mend._covers(scopes, t.org, t.site));
end;
$$;

-- Raises for an object that the caller may not act on. The error is "permission denied" if the object is visible to the
-- caller or the caller has the role nowhere, and otherwise "does not exist".
create or replace function mend._refuse(role text, what text, visible boolean) returns void
language plpgsql as $$
begin
    if visible or mend._scopes(role) = '{}' then
        perform mend._forbid(role, what);
    end if;
    perform mend._raise('MN002', mend._repeatable(what, 250) || ' does not exist', coalesce(
        mend._did_you_mean(what),
        'The views queues, tasks, incidents, breakers, redrives and run_stats list what there is.'));
end;
$$;

create or replace function mend._forbid(role text, what text) returns void
language plpgsql stable as $$
begin
    raise exception 'permission denied for %: it takes the % role', mend._repeatable(what, 250), role
        using errcode = '42501', detail = format('The caller is %s.', mend._caller()),
            hint = 'Ask an admin for mend.grant_access. If your grant is for one org or site, name it in the call.';
end;
$$;

-- A hint that names what the caller may have meant by `what`, such as "task 12" or "queue 'male'", or null. It draws
-- only on what the caller can see, so it is the same whether `what` is missing or belongs to another tenant.
create or replace function mend._did_you_mean(what text) returns text
language plpgsql stable as $$
declare
    scopes constant text[] := mend._scopes('viewer');
    kind text := split_part(what, ' ', 1);
    given constant text := lower(mend._head(substr(what, length(kind) + 2), 200));
    id constant bigint := case when given similar to '-?[0-9]{1,18}' then given::bigint end;
    names text[];
begin
    if kind = 'queue' then
        -- The nearest name is the one that shares the most pairs of letters with the given name, for its length.
        names := array(
            select quote_literal(n.name) from (
                select q.name from mend._queue q
                where q.queue_id <> 0 and mend._overlaps(scopes, q.org, q.site)
                order by (
                    select count(*) from generate_series(1, length(q.name) + 1) p
                    where strpos(given, substr('''' || lower(q.name) || '''', p, 2)) > 0
                )::numeric / (length(q.name) + length(given)) desc, q.name
                limit 3
            ) n order by n.name);
    elsif kind = 'incident' and id is not null then
        kind := 'open incident';
        names := array(
            select i.incident_id from mend._queue q
            cross join lateral (
                select * from mend._incident s where s.queue_id = q.queue_id and s.closed_at is null offset 0
            ) i
            where mend._covers(scopes, i.org, i.site) order by abs(i.incident_id - id), 1 limit 3);
    elsif kind = 'task' and id is not null then
        names := array(
            select t.task_id from (
                select s.task_id, s.org, s.site from mend._task s where s.task_id between id - 1000 and id + 1000
            ) t
            where mend._covers(scopes, t.org, t.site) order by abs(t.task_id - id), 1 limit 3);
    elsif kind = 'redrive' and id is not null then
        names := array(
            select r.redrive_id from mend._redrive r
            where r.redrive_id between id - 1000 and id + 1000 and mend._covers(scopes, r.org, r.site)
            order by abs(r.redrive_id - id), 1 limit 3);
    end if;
    return format('Nearest %s: ', kind || case when cardinality(names) > 1 then 's' else '' end)
        || nullif(array_to_string(names, ', '), '') || '.';
end;
$$;
