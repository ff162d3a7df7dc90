-- Automatic redrives, which retry dead letters now and then in case the cause has gone away. `poll` calls
-- `_auto_redrive_due`, and what that starts is a redrive with a canary (redrive_release.sql), marked as automatic by
-- having `within` set. `set_auto_redrive` asks for one for each open incident. With no setting, only a cause that looks
-- like an outage gets one (see revivable.sql), for all its orgs together.

create or replace function mend.set_auto_redrive(
    queue text,
    every interval default null,
    canary integer default null,
    within interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null,
    enabled boolean default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._require(canary >= 1, 'canary', canary, 'at least 1');
    perform mend._require_redrivable(q, false) where enabled is not false;
    perform mend._set('set_auto_redrive', 'mend._auto_redrive', q, scope, '{}',
        jsonb_build_object(
            'every', mend._duration(every, 'every', '1 second'),
            'canary', canary,
            'within', mend._duration(within, 'within', '1 second'),
            'enabled', enabled
        ),
        reset, reason);
    perform mend._reconsider_auto_redrives(q.queue_id, scope);
end;
$$;

comment on function mend.set_auto_redrive is
'Has `poll` redrive `canary` (1) dead letters of each open incident every `every` (1 hour), and the rest if those '
'succeed. It never revives a task that first failed more than `within` (3 days) ago, went stale, was compensated or '
'has a deadline. This replaces the default, which redrives only the dead letters of an outage. With `enabled` false '
'there is no automatic redrive at all, until it is set to true. Role: admin.';

create or replace function mend.unset_auto_redrive(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._end_redrive(r, 'cancelled') from mend._redrive r
    where r.queue_id = q.queue_id and r.state = 'releasing' and r.within is not null and r.fingerprint is null
        and mend._covers(array[mend._scope_key(scope.org, scope.site)], r.org, r.site)
    for update;
    perform mend._reconsider_auto_redrives(q.queue_id, scope);
    return mend._unset('unset_auto_redrive', 'mend._auto_redrive', q, scope, '{}', reason);
end;
$$;

comment on function mend.unset_auto_redrive is
'Removes what `set_auto_redrive` set for exactly this org and site, and stops the redrives that it started. By default '
'the dead letters of an outage are still redriven. Role: admin.';

-- Has the next poll look again at the open incidents that a change of setting may concern.
create or replace function mend._reconsider_auto_redrives(queue bigint, scope mend._scope) returns void
language plpgsql as $$
begin
    update mend._incident i set auto_redrive_at = '-infinity'
    where i.queue_id = queue and i.closed_at is null and coalesce(i.org = scope.org, scope.org is null)
        and i.auto_redrive_at is distinct from '-infinity';
end;
$$;

-- The poller's maintenance job: looks at the incidents whose `auto_redrive_at` has come, starts the redrives that are
-- due, and returns how many. An incident with nothing to expect gets null there, and costs no poll anything until
-- mend._process_incident sees that it has changed.
create or replace function mend._auto_redrive_due(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    id bigint;
    i mend._incident;
    a mend._auto_redrive;
    total integer := 0;
begin
    for id in
        select s.incident_id from mend._incident s
        where s.closed_at is null and s.auto_redrive_at <= now
            and coalesce(s.queue_id = only_queue, true) and mend._covers(scopes, s.org, null)
        order by s.auto_redrive_at
        limit max_rows
    loop
        -- It may have been dealt with in this loop, along with another org's incident.
        select * into i from mend._incident s where s.incident_id = id and (s.auto_redrive_at <= now) is true
        for no key update skip locked;
        continue when not found;
        a := mend._auto_redrive_for(i.queue_id, i.org, i.site);
        total := total + case
            when a.queue_id is not null and a.enabled is not false then mend._auto_redrive_incident(i, a)
            -- A poller that is confined to some orgs takes each by itself.
            else mend._auto_redrive_outage(i, case when '' <> all (scopes) then i.org end)
        end::integer;
    end loop;
    return total;
end;
$$;

-- Starts a redrive of a locked incident if its setting `a` says that one is due, and returns whether it did.
create or replace function mend._auto_redrive_incident(i mend._incident, a mend._auto_redrive) returns boolean
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    q constant mend._queue := mend._queue_by_id(i.queue_id);
    due_at constant timestamptz := coalesce(i.auto_redriven_at, i.opened_at) + a.every;
    ids bigint[];
begin
    if due_at > now then
        update mend._incident s set auto_redrive_at = due_at where s.incident_id = i.incident_id;
        return false;
    end if;
    update mend._incident s set auto_redriven_at = now, auto_redrive_at = now + a.every
    where s.incident_id = i.incident_id;

    -- Wait while another redrive has tasks of it to release, or a released task is being retried. One that has given no
    -- answer since its release holds nothing up, since it may never give one.
    if exists (
        select from mend._tasks_in(i.incident_id) t
        where t.state <> 'dead' and t.stop_reason is null and t.class is not null
            or exists (select from mend._redriven d where d.task_id = t.task_id and d.released_at is null))
    then
        return false;
    end if;

    ids := array(
        select t.task_id from mend._task t
        where t.task_id = any (array(select m.task_id from mend._tasks_in(i.incident_id) m))
            and mend._covers(array[a.scope], t.org, t.site)
            and not mend._is_paused(q, t.org, t.site)
            and mend._is_revivable(t, a.within)
        for update skip locked);
    if ids <> '{}' then
        perform mend._log_tasks('auto_redrive', ids, null, jsonb_build_object('canary', a.canary));
        perform mend._start_redrives(ids, a.canary, null, a.within);
    end if;
    return ids <> '{}';
end;
$$;

-- Starts a redrive of a locked incident's cause if that looks like an outage and is due a canary, and returns whether
-- it did. It settles when to look again for all the incidents of the cause that have no setting.
create or replace function mend._auto_redrive_outage(i mend._incident, only_org text) returns boolean
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    incidents constant mend._incident[] := array(
        select s from mend._incidents_of_cause(i.queue_id, i.fingerprint, i.step, only_org) s order by s.incident_id);
    ids constant bigint[] := array(select s.incident_id from unnest(incidents) s);
    last mend._redrive;
    due_at timestamptz;
    look_at timestamptz := now + '5 minutes';
    r mend._redrive;
begin
    -- The oldest incident's lock stands for the cause, so that two pollers do not each send a canary.
    perform from mend._incident s where s.incident_id = ids[1] for no key update skip locked;
    if not found then
        return false;
    end if;

    last := mend._last_redrive_of_cause(i, only_org);
    due_at := mend._canary_due_at(i, only_org, last);
    if last.state = 'releasing' then
        null;
    elsif due_at > now then
        look_at := due_at;
    elsif mend._count_victims(i, only_org) is distinct from 5 then
        look_at := null;
        perform mend._page_end_of_healing(i, only_org, due_at) where last.redrive_id is not null;
    elsif exists (
        select from unnest(incidents) s where not mend._is_paused(mend._queue_by_id(i.queue_id), s.org, s.site))
    then
        insert into mend._redrive (
            queue_id, org, canary, started_at, started_by, within, fingerprint, step, wave_at, next_wait,
            safe_per_minute)
        values (
            i.queue_id, coalesce(only_org, case when cardinality(ids) = 1 then i.org end), 1, now, mend._actor(),
            '72 hours', i.fingerprint, i.step, now,
            least(coalesce(last.next_wait, '5 minutes') * 2, '30 minutes'),
            case when last.state = 'halted' then last.safe_per_minute end)
        returning * into r;
        perform mend._advance_redrive(r, null);
    end if;

    update mend._incident s set auto_redrive_at = look_at
    where s.incident_id = any (array(
        select x.incident_id from mend._incident x
        where x.incident_id = any (ids) and x.auto_redrive_at is distinct from look_at
            and (select a.queue_id is null or a.enabled is false
                from mend._auto_redrive_for(x.queue_id, x.org, x.site) a)
        for no key update skip locked));
    return r.redrive_id is not null;
end;
$$;

-- A page has said that a cause would be tried again automatically, and at `ended_at` that stopped with tasks left. This
-- pages for them, unless a page has been raised since.
create or replace function mend._page_end_of_healing(i mend._incident, only_org text, ended_at timestamptz) returns void
language plpgsql as $$
begin
    perform mend._alert_of_incident(s, 'is no longer tried again automatically')
    from mend._unattended_incidents(i.queue_id, i.fingerprint, i.step, only_org) s
    where mend._is_waiting_for_a_person(s.incident_id) and not exists (
        select from mend._page p
        where p.trouble_id = s.incident_id and p.kind = 'incident' and p.raised_at >= ended_at);
end;
$$;
