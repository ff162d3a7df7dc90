-- Groups the tasks that need a person into incidents, and closes an incident when its last task leaves. A cause is an
-- error's fingerprint, and there is one open incident for each cause, queue, org and, in a job table, kind of job. The
-- failure path enters at mend._join_incidents, from mend._dead_letter (close.sql) or mend._seek_help (fail.sql). A new
-- incident goes on to mend._escalate (escalation.sql), which raises its first alert; a task that joins an open one
-- raises none. Later escalations come from the poller, through mend._process_incidents, which checks only the incidents
-- that have a due row in mend._incident_alarm. For `offset 0`, `ctid` and `is true`, see "Planner idioms" in
-- docs/CONTRIBUTING.md.

-- Puts locked tasks in the incident for the cause of their last failure, and closes any incident that this leaves
-- empty. Opening an incident may time out, which takes a subtransaction to catch, and more than 64 of those slow down
-- every session's snapshots. So a large batch is first tried in one.
create or replace function mend._join_incidents(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
begin
    if cardinality(ids) > 8 and mend._subtransactions() < 44 then
        begin
            perform mend._subtransactions(1), mend._join_each_incident(q, ids, may_raise => true);
            return;
        exception when lock_not_available or deadlock_detected then
            perform set_config('mend.gave_up_waiting', 'yes', true);
        end;
    end if;
    perform mend._join_each_incident(q, ids, may_raise => false);
end;
$$;

-- The work of mend._join_incidents. With `may_raise`, the caller catches a wait for an incident that times out.
create or replace function mend._join_each_incident(q mend._queue, ids bigint[], may_raise boolean) returns void
language plpgsql as $$
declare
    alike record;
    left_behind bigint[];
begin
    for alike in
        select
            t.org, mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as fingerprint, t.step,
            array_agg(t.task_id order by t.task_id) as task_ids
        from mend._task t
        left join lateral (
            select * from mend._failure s where s.task_id = t.task_id and s.seq = t.failures limit 1
        ) f on true
        where t.task_id = any (ids)
            -- The canary of an automatic redrive stays in the incident that it came from, whatever its new error is.
            and (select i.is_on_trial and i.closed_at is null from mend._incident i where i.incident_id = t.incident_id)
                is not true
        group by 1, 2, 3
        order by 1, 2, 3
    loop
        left_behind := left_behind || mend._set_incident(
            alike.task_ids, mend._open_incident(q, alike.fingerprint, alike.task_ids[1], may_raise));
    end loop;

    if left_behind <> '{}' then
        perform mend._close_empty_incidents(left_behind);
    end if;
    -- These are alerts that could not be delivered, and their pages are still owed.
    if q.queue_id = 0 then
        perform mend._recheck_pages(array(select p.page_id from mend._pages_of_alerts(ids) p));
    end if;
end;
$$;

-- Returns the open incident for the fingerprint `cause`, in the org and kind of job of task `first_id`. If there is
-- none, it opens one and calls mend._escalate. The key-share lock keeps the incident from closing until this
-- transaction ends, and lets any number of other transactions join it meanwhile.
--
-- Waiting for another transaction that is opening the same incident could deadlock, since both have tasks locked. So
-- the wait is short, and after it the result is 0, which means no incident yet; mend._assign_incidents finds such
-- tasks. So it is too when the transaction has no subtransaction id to spare for catching the timeout.
create or replace function mend._open_incident(q mend._queue, cause text, first_id bigint, may_raise boolean)
returns bigint
language plpgsql set lock_timeout = '300ms' as $$
declare
    t mend._task;
    i mend._incident;
begin
    select * into strict t from mend._task s where s.task_id = first_id;
    select * into i from mend._incident s
    where (s.queue_id, s.fingerprint, coalesce(s.org, ''), coalesce(s.step, ''))
        = (q.queue_id, cause, coalesce(t.org, ''), coalesce(t.step, '')) and s.closed_at is null
    for key share skip locked;
    if found then
        perform mend._set_incident_alarm(array[i.incident_id]);
        return i.incident_id;
    end if;

    -- Hardly wait at all inside a trigger, which delays the application's own statement, or if this transaction has
    -- already timed out here once.
    if pg_trigger_depth() > 0 or current_setting('mend.gave_up_waiting', true) = 'yes' then
        set local lock_timeout = '1ms';
    end if;
    if may_raise then
        return mend._insert_incident(q, cause, t);
    elsif mend._subtransactions() >= 44 then
        return 0::bigint;
    end if;
    begin
        perform mend._subtransactions(1);
        return mend._insert_incident(q, cause, t);
    exception when lock_not_available or deadlock_detected then
        perform set_config('mend.gave_up_waiting', 'yes', true);
        return 0::bigint;
    end;
end;
$$;

-- Opens the incident for task `t` and the fingerprint `cause`, or locks the one that another transaction has just
-- opened. Returns its id.
create or replace function mend._insert_incident(q mend._queue, cause text, t mend._task) returns bigint
language plpgsql as $$
declare
    i mend._incident;
begin
    loop
        insert into mend._incident (
            queue_id, org, site, step, owner, task_id, failure_seq, fingerprint, opened_at, regression
        )
        values (q.queue_id, t.org, t.site, t.step, t.owner, t.task_id, t.failures, cause, mend.now(), exists (
            select from mend._incident s
            where s.queue_id = q.queue_id and s.fingerprint = cause and s.closed_at is not null
                and (s.org, s.step) is not distinct from (t.org, t.step)))
        on conflict do nothing
        returning * into i;
        if found then
            perform mend._escalate(i);
            return i.incident_id;
        end if;

        select * into i from mend._incident s
        where (s.queue_id, s.fingerprint, coalesce(s.org, ''), coalesce(s.step, ''))
            = (q.queue_id, cause, coalesce(t.org, ''), coalesce(t.step, '')) and s.closed_at is null
        for key share;
        exit when found;
    end loop;
    perform mend._set_incident_alarm(array[i.incident_id]);
    return i.incident_id;
end;
$$;

-- Closes those of the incidents that have no open task, and returns how many. It misses one that a task is joining, and
-- one whose last two tasks close in concurrent transactions, so it sets their alarms for the poller to check again.
create or replace function mend._close_empty_incidents(ids bigint[]) returns integer
language plpgsql as $$
declare
    id bigint;
    closed integer := 0;
begin
    perform mend._set_incident_alarm(ids);
    for id in select distinct unnest(ids) loop
        continue when mend._has_open_task(id);
        -- Without `is true`, the planner could read a whole partial index of open incidents.
        perform from mend._incident i where i.incident_id = id and (i.closed_at is null) is true for update skip locked;

        -- Check again, since a task may have joined before the lock was taken.
        continue when not found or mend._has_open_task(id);
        update mend._incident i set closed_at = mend.now() where i.incident_id = id;
        perform mend._recheck_pages_of(id);
        closed := closed + 1;
    end loop;
    return closed;
end;
$$;

-- Deletes an incident, and its first alert, that this transaction opened for a failure which mend._unrecord has
-- reversed.
create or replace function mend._retract_incident(t mend._task) returns void
language plpgsql as $$
begin
    delete from mend._incident i
    where i.incident_id = t.incident_id and i.task_id = t.task_id and i.failure_seq = t.failures
        and not mend._has_open_task(i.incident_id);
    if found then
        perform mend._delete_tasks(array[mend._task_of_key(0, t.org, format('incident %s level 2', t.incident_id))]);
    end if;
end;
$$;

-- A maintenance job of the poller: checks up to `max_rows` incidents whose alarms are due, and returns counts of what
-- it did. It also finishes what the failure path skips rather than wait for a lock: assigning tasks that have no
-- incident, and closing an empty incident.
create or replace function mend._process_incidents(scopes text[], max_rows integer, only_queue bigint)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    now timestamptz;
    id bigint;
    i mend._incident;
    alarms integer := 0;
    processed integer := mend._assign_incidents(0, scopes, max_rows, only_queue);
begin
    return query select 'incidents_tended', processed::bigint;

    -- A closed incident sets the alarms of those that took over its acknowledgement. The second pass takes those up.
    for pass in 1 .. 2 loop
        now := mend.now();
        for id in
            select a.incident_id from mend._incident_alarm a
            left join lateral (select * from mend._incident s where s.incident_id = a.incident_id offset 0) s on true
            where a.check_at <= now and (s.incident_id is null
                or mend._covers(scopes, s.org, null) and coalesce(s.queue_id = only_queue, true))
            order by a.check_at
            limit max_rows - processed
        loop
            alarms := alarms + 1;
            continue when not exists (
                select from mend._incident_alarm a where a.incident_id = id and a.check_at <= now);
            select * into i from mend._incident s where s.incident_id = id for no key update skip locked;
            continue when not found and exists (select from mend._incident s where s.incident_id = id);

            -- Delete the alarms before reading the incident's tasks. The change behind each deleted alarm has then
            -- committed and is seen below, and an alarm that commits later is kept for the next poll.
            delete from mend._incident_alarm a
            where a.ctid = any (array(select x.ctid from mend._incident_alarm x where x.incident_id = id
                for update skip locked));
            processed := processed + 1;
            if not mend._recheck_pages_of(id) then
                perform mend._set_incident_alarm(array[id], now + interval '1 second');
            end if;
            if i.closed_at is not null then
                return query
                select 'incidents_tended', mend._assign_incidents(id, scopes, max_rows, only_queue)::bigint;
                perform mend._set_incident_alarm(array(
                    select id where mend._has_open_task(id)
                    union all
                    select s.incident_id from mend._incident s where s.folded_into = id and s.closed_at is null));
            elsif i.incident_id is not null then
                return query select a, 1::bigint from mend._process_incident(i) a where a is not null;
            end if;
        end loop;
    end loop;
    -- An incident can have several alarms, so a full batch of them may be few incidents.
    return query select 'more', 0::bigint where processed > 0 and processed + alarms >= max_rows;
end;
$$;

-- Moves the open tasks of a closed incident, or of incident 0 (none yet), to the incidents for their causes. Returns
-- how many.
create or replace function mend._assign_incidents(incident bigint, scopes text[], max_rows integer, only_queue bigint)
returns integer
language plpgsql as $$
declare
    batch record;
    total integer := 0;
begin
    for batch in
        select s.queue_id, array_agg(s.task_id) as task_ids
        from (
            select t.task_id, t.queue_id from mend._incident_task m
            cross join lateral (
                select x.task_id, x.queue_id from mend._task x
                where x.task_id = m.task_id and x.incident_id = incident and mend._is_open(x.state)
                    and coalesce(x.queue_id = only_queue, true) and mend._covers(scopes, x.org, x.site)
                for update skip locked
            ) t
            where m.incident_id = incident
            limit max_rows
        ) s
        group by s.queue_id
    loop
        perform mend._join_incidents(mend._queue_by_id(batch.queue_id), batch.task_ids);
        total := total + cardinality(batch.task_ids);
    end loop;
    return total;
end;
$$;

-- Does whatever is due for a locked, open incident: closes it, ends its acknowledgement or escalates it. Returns the
-- name under which the poll counts that. If nothing is due, it sets the alarm for when something next could be.
create or replace function mend._process_incident(i mend._incident) returns text
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    escalation constant record := mend._escalation_for(i.queue_id, i.org, i.site);
    realert_reason text;
    due_at timestamptz;
begin
    if not mend._has_open_task(i.incident_id) then
        return case when mend._close_empty_incidents(array[i.incident_id]) = 1 then 'incidents_tended' end;
    end if;
    -- It has changed, so it may have come to look like an outage; see mend._auto_redrive_due.
    update mend._incident s set auto_redrive_at = now + '5 minutes'
    where i.auto_redrive_at is null and s.incident_id = i.incident_id;

    realert_reason := mend._reason_to_realert(i, escalation.acknowledged_for);
    due_at := case
        when realert_reason is not null then now
        when i.acknowledged_at is not null then i.acknowledged_at + escalation.acknowledged_for
        when mend._next_target_position(i, escalation.targets) is null then null
        when i.target is null then now
        -- The policy has lost a target that was never reached, so there is nobody to wait for.
        when i.target <> all (escalation.targets) and not exists (
            select from mend._page p
            where p.trouble_id = i.incident_id and p.kind = 'incident' and p.all_clear is null
                and p.reader[1] = i.target and (p.delivered_at is not null or mend._is_delivered(p.alert_id))
        ) then now
        else i.escalated_at + escalation.after
    end;
    if due_at is null then
        return null;
    elsif due_at > now or not mend._is_waiting_for_a_person(i.incident_id) then
        perform mend._set_incident_alarm(
            array[i.incident_id], case when due_at > now then due_at else now + '1 min' end);
        return null;
    elsif realert_reason is null then
        perform mend._escalate(i);
        return 'escalated';
    end if;

    update mend._incident s
    set acknowledged_at = null, acknowledged_by = null, escalated_at = now, folded_into = null
    where s.incident_id = i.incident_id;
    if i.target = any (escalation.targets) then
        perform mend._alert_of_incident(i, realert_reason),
            mend._set_incident_alarm(array[i.incident_id], now + escalation.after);
    else
        perform mend._escalate(i);
    end if;
    return 'acknowledgements_lapsed';
end;
$$;

-- Whether an incident has a task that needs a person and is not waiting to be released by a redrive. An automatic
-- redrive counts only once its canaries have succeeded, which clears `is_on_trial`.
--
-- Sequential scans are off because one huge incident skews the statistics of mend._incident_task, and the planner would
-- then scan the whole table for a small incident.
create or replace function mend._is_waiting_for_a_person(incident bigint) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from mend._incident_task m
        where m.incident_id = incident
            and (select mend._needs_a_person(t.state, t.stop_reason) from mend._task t where t.task_id = m.task_id)
            and (not exists (select from mend._redriven r where r.task_id = m.task_id and r.released_at is null)
                or (select i.is_on_trial from mend._incident i where i.incident_id = incident))
    );
end;
$$;

create or replace function mend._incident_state(i mend._incident) returns text
language sql stable as $$
    select case
        when i.closed_at is not null then 'closed'
        when not mend._is_waiting_for_a_person(i.incident_id) then 'retrying'
        when i.acknowledged_at is not null then 'acknowledged'
        else 'open'
    end;
$$;

create or replace function mend._has_open_task(incident bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._incident_task m where m.incident_id = incident);
end;
$$;

-- An incident, and the open ones of other orgs that have its cause, queue and kind of job.
create or replace function mend._same_cause(id bigint) returns setof mend._incident
language sql stable as $$
    select i.* from mend._incident as i where i.incident_id = id
    union all
    select s.* from mend._incident as i
    inner join mend._incident as s on i.queue_id = s.queue_id and i.fingerprint = s.fingerprint
    where i.incident_id = id and s.incident_id <> id and s.closed_at is null and s.step is not distinct from i.step;
$$;

-- The steps in doubt of an incident's tasks, including those that its placeholder dead letters were made for.
create or replace function mend._doubts_in(incident bigint) returns setof mend._doubt
language sql stable as $$
    select d.* from mend._incident_task as m
    cross join lateral (
        select * from mend._doubt as s where s.task_id = m.task_id
        union all
        select * from mend._doubt as s where s.placeholder_id = m.task_id
    ) as d
    where m.incident_id = incident;
$$;
