-- Alerts the targets of a queue's escalation policy about an incident, one level at a time, until someone acknowledges
-- it. The first target is level 2, since 0 and 1 describe a task that is still being retried. mend._open_incident calls
-- mend._escalate for the first level, and the poller's mend._process_incident for later ones (both in incidents.sql).
-- Next on the failure path, mend._owe_page (pages.sql) enqueues the alert as a task in mend.alerts, and
-- mend.claim_alerts (7_operate/alerts.sql) turns it into a page.

create or replace function mend.set_escalation(
    queue text,
    targets text[] default null,
    after interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null,
    acknowledged_for interval default null,
    stalled_after interval default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._require(
        cardinality(targets) <= 20 and coalesce(array_ndims(targets), 1) = 1, 'targets', targets::text,
        'a list of up to 20 names') where targets is not null;
    perform mend._name(coalesce(t, ''), 'a target') from unnest(targets) t;
    perform mend._set('set_escalation', 'mend._escalation', q, scope, '{}',
        jsonb_build_object(
            'targets', targets,
            'after', mend._duration(after, 'after', '1 ms'),
            'acknowledged_for', mend._duration(acknowledged_for, 'acknowledged_for', '1 minute'),
            'stalled_after', mend._duration(stalled_after, 'stalled_after', '1 minute')
        ),
        reset, reason);
    perform mend._set_incident_alarms_in(q, scope);
end;
$$;

comment on function mend.set_escalation is
'Sets who is alerted to an incident, in order, and how long each has to acknowledge it before the next is. '
'The defaults are `{owner}` and 4 hours; with `{}` the queue raises no alert at all. An acknowledgement lasts for '
'`acknowledged_for` (7 days). Work that has not moved for `stalled_after` (23 hours) raises an alert. Role: admin.';

create or replace function mend.unset_escalation(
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
    perform mend._set_incident_alarms_in(q, scope);
    return mend._unset('unset_escalation', 'mend._escalation', q, scope, '{}', reason);
end;
$$;

comment on function mend.unset_escalation is
'Removes the escalation policy of exactly this org and site. Role: admin.';

-- Takes a locked incident up one level, and alerts that level's target. If the escalation policy has no targets, the
-- level stays as it is and no alert is raised.
create or replace function mend._escalate(i mend._incident) returns void
language plpgsql as $$
declare
    escalation constant record := mend._escalation_for(i.queue_id, i.org, i.site);
    targets constant text[] := escalation.targets;
    next_position constant integer := mend._next_target_position(i, targets);
begin
    update mend._incident s
    set level = i.level + (next_position is not null)::integer, target_position = next_position,
        target = targets[next_position], escalated_at = mend.now(), acknowledged_at = null, acknowledged_by = null,
        folded_into = null
    where s.incident_id = i.incident_id
    returning * into i;
    -- The alarm is set even at the last target, since a concurrent transaction may be adding more targets.
    perform mend._set_incident_alarm(array[i.incident_id], i.escalated_at + escalation.after);

    perform mend._alert_of_incident(i, case
        when i.level > 2 then 'is escalated to ' || mend._target_in_words(i.target)
        when i.regression then 'is open, for a cause seen before'
        else 'is open'
    end, format('incident %s level %s', i.incident_id, i.level));
end;
$$;

-- Enqueues an alert to an incident's current target, whose summary starts with "Incident", its id and `what_happened`.
-- The first alert of a level has an `alert_key`, and a re-alert has none. An incident of alerts that could not be
-- delivered raises no alert, or an outage of the delivery service would add alerts without end.
create or replace function mend._alert_of_incident(i mend._incident, what_happened text, alert_key text default null)
returns void
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_by_id(i.queue_id);
    f mend._failure;
begin
    if i.target is null or i.queue_id = 0 then
        return;
    end if;

    -- Quote the failure that opened the incident or, once that has been pruned, the last failure of one of its tasks.
    select * into f from mend._failure s where s.task_id = i.task_id and s.seq = i.failure_seq;
    if not found then
        select s.* into f from mend._incident_task m
        cross join lateral (select * from mend._failure x where x.task_id = m.task_id order by x.seq desc limit 1) s
        where m.incident_id = i.incident_id limit 1;
    end if;

    perform mend._owe_page(
        q, i.incident_id, jsonb_build_array(i.queue_id, i.fingerprint, i.step),
        mend._alert_payload(
            'incident', q, i.org, null, i.owner,
            format('Incident %s %s', i.incident_id, what_happened) || coalesce(' (' || i.step || ')', ''),
            jsonb_build_object(
                'incident_id', i.incident_id, 'level', i.level, 'target', i.target, 'regression', i.regression,
                'message', f.message, 'error_type', f.error_type)
                || jsonb_strip_nulls(jsonb_build_object('in_doubt', mend._doubts_in_words(f.task_id)))),
        alert_key, is_repeat => alert_key is null, policy_site => i.site);
end;
$$;

-- A target as a person is shown it. One that is a service's URL may have a token anywhere after its scheme.
create or replace function mend._target_in_words(target text) returns text
language sql immutable as $$
    select split_part(target, '://', 1);
$$;

-- The position in `targets` of an incident's next target, or null if there is none. The policy may have changed since
-- the current target was alerted. If that target has moved, escalation goes on after it; if it is gone, from the start.
create or replace function mend._next_target_position(i mend._incident, targets text[]) returns integer
language sql immutable as $$
    select nullif(
        1 + case
            when targets[i.target_position] = i.target then i.target_position
            else coalesce(array_position(targets, i.target), 0)
        end,
        1 + cardinality(targets));
$$;

-- Why an incident's acknowledgement has lapsed, in words for the alert, or null. Either it no longer describes the
-- incident, or it was taken over from another org's incident, which has now closed.
create or replace function mend._reason_to_realert(i mend._incident, acknowledged_for interval) returns text
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    return case
        when i.acknowledged_at is null then null
        when i.folded_into is not null and not exists (
            select from mend._incident c where c.incident_id = i.folded_into and c.closed_at is null
        ) then 'is still open'
        when i.has_halted then 'is open again, since its redrive has halted'
        when exists (
            select from mend._incident_task m where m.incident_id = i.incident_id
            offset 10 * greatest(i.acknowledged_tasks, 1) - 1
        ) then 'has grown tenfold since it was acknowledged'
        when i.acknowledged_at + acknowledged_for <= now
            then 'is still open, ' || mend._in_words(now - i.acknowledged_at) || ' after it was acknowledged'
    end;
end;
$$;

-- Schedules incidents for mend._process_incidents, at a time or now. The poller checks no others, so any change that
-- could make something due for an incident must call this.
create or replace function mend._set_incident_alarm(ids bigint[], at timestamptz default null) returns void
language plpgsql as $$
begin
    insert into mend._incident_alarm (incident_id, check_at)
    select distinct u.id, coalesce(at, (select mend.now())) from unnest(ids) u (id) where u.id <> 0;
end;
$$;

-- Has the poller check the open incidents and the pages of a queue and org again, since a change of escalation policy
-- may make any of them due sooner.
create or replace function mend._set_incident_alarms_in(q mend._queue, scope mend._scope) returns void
language plpgsql as $$
begin
    perform mend._set_incident_alarm(array(
        select i.incident_id from mend._incident i
        where scope.org is null and i.queue_id = q.queue_id and i.closed_at is null
        union all
        select i.incident_id from mend._incident i
        where i.org = scope.org and i.closed_at is null and (i.queue_id = q.queue_id) is true));
    perform mend._recheck_pages(array(
        select p.page_id from mend._page p where scope.org is null and p.queue_id = q.queue_id
        union all
        select p.page_id from mend._page p where p.queue_id = q.queue_id and p.org = scope.org));
end;
$$;
