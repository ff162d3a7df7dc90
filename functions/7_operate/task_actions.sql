-- What an operator does to incidents and tasks: acknowledge, escalate, resolve, cancel, compensate, run now, or extend
-- a deadline. Each call checks access, locks what it changes and writes the audit log, and a task's change of state is
-- left to the layers below. The helpers at the end select and audit tasks, and redrive.sql uses them too. For the order
-- in which tasks are locked, see "Lock order" in docs/CONTRIBUTING.md.

create or replace function mend.acknowledge(
    incident_id bigint, note text default null, all_orgs boolean default false
) returns void
language plpgsql as $$
begin
    perform mend.acknowledge_incidents(incident_id, note, all_orgs);
end;
$$;

comment on function mend.acknowledge is
'Says that someone is on it, so that the incident escalates no further by itself. That lapses when it grows '
'tenfold, when its redrive halts, or after 7 days. `all_orgs` includes the same cause in your other orgs. '
'Role: operator.';

create or replace function mend.acknowledge_incidents(
    incident_id bigint, note text default null, all_orgs boolean default false
) returns bigint[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    ids constant bigint[] := mend._incidents_named(incident_id, all_orgs);
    id bigint;
    i mend._incident;
begin
    foreach id in array ids loop
        i := mend._incident_for(id);
        update mend._incident s
        set acknowledged_at = mend.now(), acknowledged_by = mend._actor(), has_halted = false,
            is_acknowledged_for_all = '' = any (mend._scopes('operator')),
            acknowledged_tasks = (select count(*) from mend._incident_task m where m.incident_id = id)
        where s.incident_id = id;
        perform mend._log_incident('acknowledge', i, note), mend._set_incident_alarm(array[id]);
    end loop;
    return ids;
end;
$$;

comment on function mend.acknowledge_incidents is
'`acknowledge`, but it returns the ids of the incidents that it acknowledged, lowest first. Role: operator.';

create or replace function mend.escalate(incident_id bigint, note text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    i constant mend._incident := mend._incident_for(incident_id);
begin
    if mend._next_target_position(i, (mend._escalation_for(i.queue_id, i.org, i.site)).targets) is null then
        perform mend._wrong_state(
            format(case
                when i.target is null then 'the escalation policy of incident %s is empty'
                else 'incident %s is already with %L, the last target of its escalation policy'
            end, incident_id, mend._target_in_words(i.target)),
            'Add a target with mend.set_escalation.');
    end if;
    perform mend._escalate(i), mend._log_incident('escalate', i, note);
    return i.level + 1;
end;
$$;

comment on function mend.escalate is
'Takes an incident to the next target now, unacknowledged, and returns its new level. Role: operator.';

create or replace function mend.resolve(
    task_ids bigint[] default null,
    incident_id bigint default null,
    status text default 'resolved',
    note text default null,
    all_orgs boolean default false
) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    selected constant bigint[] := mend._select_tasks(task_ids, incident_id, null, all_orgs);
    final_state constant text := mend._word(coalesce(status, 'resolved'), 'status', '{resolved,wontfix}');
    t record;
    ids bigint[] := array[]::bigint[];
begin
    perform mend._lock_tasks(selected);
    for t in
        select s.task_id, s.state, s.stop_reason, s.token, s.closed_at from mend._task s
        where s.task_id = any (selected)
        order by s.task_id desc
    loop
        continue when t.closed_at is not null
            or (task_ids is null and not mend._needs_a_person(t.state, t.stop_reason));
        if t.token is not null or t.state in ('recovering', 'compensating') then
            perform mend._wrong_state(
                format('task %s is %s', t.task_id, t.state), 'Wait for its outcome, or stop it with mend.cancel.');
        end if;
        ids := ids || t.task_id;
    end loop;

    perform mend._log_tasks('resolve', ids, note, jsonb_build_object('status', final_state));
    -- A dead letter has already shown its steps in doubt to the operator, so resolving it settles those too.
    delete from mend._doubt d
    where d.task_id = any (array(select s.task_id from mend._task s where s.task_id = any (ids) and s.state = 'dead'));
    perform mend._warn_of_steps_to_undo(ids);
    perform mend._close(ids, final_state, mend._clean(note, 8192));
    return cardinality(ids);
end;
$$;

comment on function mend.resolve is
'Closes tasks as `resolved` or `wontfix` without running them, and returns how many. By incident it takes '
'those that need a person, including any waiting on `auth` or `quota`; to run those, redrive instead. '
'It undoes nothing, and warns of the steps that `cancel` would have undone. '
'`all_orgs` includes the incident''s cause in your other orgs. Role: operator.';

create or replace function mend.cancel(task_id bigint, reason text default null) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._task_for(task_id, 'operator');
begin
    if t.state = 'cancelled' then
        return;
    elsif t.closed_at is not null then
        perform mend._wrong_state(
            format('task %s has closed as %s', task_id, t.state), 'Only an open task can be cancelled.');
    end if;
    perform mend._log_tasks('cancel', array[task_id], reason);
    perform mend._cancel(t, reason);
end;
$$;

comment on function mend.cancel is
'Stops an open task: its worker loses the lease, its steps are undone, and it closes as `cancelled`. '
'Role: operator.';

create or replace function mend.cancel_many(
    task_ids bigint[] default null,
    reason text default null,
    incident_id bigint default null,
    all_orgs boolean default false
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    id bigint;
begin
    perform mend._require_scopes('operator');
    if incident_id is null and all_orgs is not true then
        perform mend._require(task_ids is not null, 'task_ids', task_ids::text, 'a list of task ids');
        perform mend._batch_size(mend._array_length(task_ids, 'task_ids'), 'the number of task_ids');
    else
        task_ids := mend._select_tasks(task_ids, incident_id, null, all_orgs);
        perform mend._lock_tasks(task_ids);
        task_ids := array(
            select t.task_id from mend._task t
            where t.task_id = any (task_ids) and mend._needs_a_person(t.state, t.stop_reason));
    end if;
    -- Tasks are locked newest first, as a worker's batch locks them, so that the two cannot deadlock.
    for id in select distinct u.id from unnest(task_ids) u (id) order by u.id desc loop
        perform mend.cancel(id, reason);
    end loop;
end;
$$;

comment on function mend.cancel_many is
'`cancel` for up to 10,000 tasks, or for those of an incident that need a person. If one cannot be cancelled, none '
'is. `all_orgs` includes the incident''s cause in your other orgs. Role: operator.';

create or replace function mend.compensate(task_id bigint, reason text default null) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._task_for(task_id, 'operator');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
begin
    if t.closed_at is not null or t.state = 'compensating' then
        perform mend._wrong_state(
            format('task %s is %s', task_id, t.state), 'Only an open task that is not yet being compensated can be.');
    end if;
    perform mend._log_tasks('compensate', array[task_id], reason);

    if t.state = 'dead' then
        perform mend._start_compensation(t);
    else
        perform mend._fail(q, array[
            mend._error(
                q, task_id, 'stopped by an operator for compensation', class => 'permanent', origin => 'operator'
            )]);
    end if;
end;
$$;

comment on function mend.compensate is
'Undoes the done steps of an open task, typically one that ran out of attempts. It ends as a dead letter, '
'to redrive from its first step or to resolve. Role: operator.';

create or replace function mend.run_now(task_ids bigint[], reason text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    selected bigint[];
    batch record;
    ids bigint[] := array[]::bigint[];
begin
    perform mend._require(task_ids is not null, 'task_ids', task_ids::text, 'a list of task ids');
    selected := mend._select_tasks(task_ids, null, null, false);
    perform mend._lock_tasks(selected);
    for batch in
        select t.queue_id, array_agg(t.task_id) as task_ids from mend._task t
        where t.task_id = any (selected)
        group by t.queue_id
    loop
        ids := ids || mend._make_due(mend._queue_by_id(batch.queue_id), batch.task_ids);
    end loop;

    perform mend._log_tasks('run_now', ids, reason);
    return cardinality(ids);
end;
$$;

comment on function mend.run_now is
'Makes tasks that wait for a later time due now, and returns how many. Their attempts stay as they are, and pauses, '
'breakers and limits still hold them. It leaves any other task alone; for a dead letter, use `redrive`. '
'Role: operator.';

create or replace function mend.extend_deadline(task_id bigint, extra interval, reason text) returns timestamptz
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t mend._task := mend._task_for(task_id, 'worker');
    more constant interval := mend._duration(coalesce(extra, '0'), 'extra', '1 ms');
    now constant timestamptz := mend.now();
    ends_at constant timestamptz := t.deadline_at + more;
begin
    perform mend._require(coalesce(btrim(reason), '') <> '', 'reason', reason, 'a few words for the audit log');
    if t.deadline_at is null then
        perform mend._wrong_state(
            format('task %s is %s, with no deadline running', task_id, t.state),
            'Give a deadline to enqueue or create_queue. A redrive starts it afresh.');
    end if;

    -- The warning is due at 80% of the new whole, or of what is left if that point has passed.
    t.deadline_at := ends_at;
    t.warn_at := ends_at - (t.deadline + more) * 0.2;
    if t.warn_at <= now then
        t.warn_at := now + make_interval(secs => date_part('epoch', ends_at - now) * 0.8);
    end if;
    perform mend._set_alarms(t);

    perform mend._log_tasks('extend_deadline', array[task_id], reason, jsonb_build_object('extra', more));
    return ends_at;
end;
$$;

comment on function mend.extend_deadline is
'Moves a task''s deadline later, audits why, and returns the new deadline. It will warn again. Role: '
'worker.';

-- The tasks that an operator names by ids, incident or queue; each selector given must match. Every id must be within
-- the operator's scopes, and may be of a closed task. An incident or a queue selects only its open tasks within those
-- scopes, and a queue only those that are in an incident.
create or replace function mend._select_tasks(ids bigint[], incident bigint, queue text, all_orgs boolean)
returns bigint[]
language plpgsql as $$
declare
    scopes constant text[] := mend._require_scopes('operator');
    incidents constant bigint[] := mend._incidents_named(incident, all_orgs, in_part => true);
    q mend._queue;
    bad record;
    candidates bigint[];
begin
    perform
        mend._require(
            num_nonnulls(ids, incident, queue) > 0, 'selection', null::text, 'made with task_ids, incident_id or queue'
        ),
        mend._at_most('the number of task_ids', cardinality(ids), 10000);

    for bad in
        select u.id, t.task_id is not null as was_found, t.org, t.site
        from unnest(ids) u (id)
        left join mend._task t on t.task_id = any (array[u.id])
        where t.task_id is null or not mend._covers(scopes, t.org, t.site)
    loop
        perform mend._authorize(
            'operator', 'task ' || coalesce(bad.id::text, 'NULL'), bad.was_found, bad.org, bad.site);
    end loop;
    if queue is not null then
        q := mend._queue_within(queue, 'operator', scopes);
    end if;

    if incident is not null then
        candidates := array(
            select t.task_id from unnest(incidents) i
            cross join lateral (select * from mend._tasks_in(i) offset 0) t
            where mend._covers(scopes, t.org, t.site));
        if candidates = '{}' and all_orgs is not true or incident = 0 then
            perform mend._incident_for(incident, must_be_open => false);
        end if;
    elsif ids is null then
        candidates := array(
            select t.task_id from mend._task t
            where t.incident_id is not null and t.closed_at is null and t.queue_id = q.queue_id
                and mend._covers(scopes, t.org, t.site));
    end if;

    return array(
        select t.task_id from mend._task t
        where t.task_id = any (coalesce(ids, candidates))
            and (incident is null or t.incident_id in (select unnest(incidents)))
            and (queue is null or t.queue_id = q.queue_id)
    );
end;
$$;

-- The incident named and, with `all_orgs`, the open ones of its cause in the other orgs that the caller operates. A
-- call on their tasks, which checks each task, also takes those that the caller operates only `in_part`.
create or replace function mend._incidents_named(id bigint, all_orgs boolean, in_part boolean default false)
returns bigint[]
language plpgsql as $$
declare
    scopes text[];
    ids bigint[];
begin
    if all_orgs is not true then
        return array[id];
    end if;
    perform mend._require(id is not null, 'incident_id', id, 'given together with all_orgs');
    scopes := mend._scopes('operator');
    ids := array(
        select i.incident_id from mend._same_cause(id) i
        where i.closed_at is null and case
            when in_part then mend._sees_incident(scopes, i)
            else i.incident_id = id or mend._covers(scopes, i.org, null)
        end
        order by 1);
    if not (in_part and ids <> '{}' and exists (
        select from mend._incident i where i.incident_id = id and mend._sees_incident(mend._scopes('viewer'), i)))
    then
        perform mend._incident_for(id, must_be_open => false);
    end if;
    return ids;
end;
$$;

-- Returns an incident, if the caller is an operator for all of its tasks. With `must_be_open` it also locks the
-- incident, and refuses a closed one.
create or replace function mend._incident_for(id bigint, must_be_open boolean default true) returns mend._incident
language plpgsql as $$
declare
    i mend._incident;
    sites text[];
    viewer constant text[] := mend._scopes('viewer');
begin
    select * into i from mend._incident s where s.incident_id = id;
    if not (found and mend._covers(mend._scopes('operator'), i.org, null)) then
        sites := coalesce(nullif(
            array(select distinct t.site from mend._tasks_in(id) t), '{}'
        ), array[i.site]);
        if i.incident_id is null
            or exists (select from unnest(sites) s where not mend._covers(mend._scopes('operator'), i.org, s))
        then
            perform mend._refuse('operator', 'incident ' || coalesce(id::text, 'NULL'),
                i.incident_id is not null
                    and exists (select from unnest(sites) s where mend._covers(viewer, i.org, s)));
        end if;
    end if;

    if must_be_open then
        select * into i from mend._incident s where s.incident_id = id for no key update;
        if i.closed_at is not null then
            perform mend._wrong_state(format('incident %s is closed', id), 'mend.incidents lists the open ones.');
        end if;
    end if;
    return i;
end;
$$;

-- Audits an action on tasks, in one entry for each queue, org and site, since each has its own readers.
create or replace function mend._log_tasks(action text, ids bigint[], reason text, detail jsonb default null)
returns void
language plpgsql as $$
declare
    batch record;
begin
    for batch in
        select t.queue_id, t.org, t.site, t.incident_id, array_agg(t.task_id order by t.task_id) as task_ids
        from mend._task t
        where t.task_id = any (ids)
        group by t.queue_id, t.org, t.site, t.incident_id
    loop
        perform mend._log(
            action, (mend._queue_by_id(batch.queue_id)).name, (batch.org, batch.site), reason, detail,
            batch.task_ids, batch.incident_id);
    end loop;
end;
$$;

create or replace function mend._log_incident(action text, i mend._incident, note text) returns void
language plpgsql as $$
begin
    perform mend._log(
        action, (mend._queue_by_id(i.queue_id)).name, (i.org, i.site), note, incident_id => i.incident_id);
end;
$$;
