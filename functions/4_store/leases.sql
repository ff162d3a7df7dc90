-- Moves tasks between waiting and running, and sets the times at which they next need attention. `run_at` is when a
-- waiting task is due and when a running task's lease ends, so one scan of the index _task_due finds both due tasks and
-- expired leases. A task that a gate blocks has an infinite `run_at`, which keeps it out of that scan, and keeps its
-- real due time in `due_since`. mend._no_progress records the tasks that stay open without failing or saving a step,
-- for the stall checks. For `offset 0`, `ctid` and `= any (array[x])`, see "Planner idioms" in docs/CONTRIBUTING.md.

-- Waiting to running: leases locked tasks to a worker or a run, each under a token that has never been used.
create or replace function mend._lease(ids bigint[], worker_name text, length interval, run bigint default null)
returns setof mend.claimed
language plpgsql as $$
declare
    ends_at constant timestamptz := mend.now() + length;
begin
    return query
    update mend._task t
    set state = 'running', token = nextval('mend._token'), run_at = ends_at, lease = length, worker = worker_name,
        run_id = run
    from unnest(ids) u (task_id)
    where t.task_id = any (array[u.task_id])
    returning
        t.task_id, t.token, t.key, t.payload, t.attempt + 1,
        case when t.checkpoints = 0 then '{}' else mend._checkpoints(t.task_id) end, t.org, t.site, t.lease;
end;
$$;

-- The fast path of a claim, for a queue where no gate applies: finds and leases the longest due tasks in one statement.
-- `since` is the scan start hint. A task that needs the watchdog is not leased, so the claim comes up short and goes on
-- to the general path, which expires that task.
create or replace function mend._lease_due(
    queue bigint, wanted integer, since timestamptz, now timestamptz, worker_name text, length interval
)
returns setof mend.claimed
language plpgsql as $$
begin
    return query
    update mend._task t
    set state = 'running', token = nextval('mend._token'), run_at = now + length, lease = length,
        worker = worker_name
    from (
        select s.ctid, mend._is_overdue(s.state, s.stale_at, s.deadline_at, now) as is_overdue
        from mend._task s
        where s.queue_id = queue and s.closed_at is null and s.run_at between since and now
        order by s.run_at, s.task_id
        limit wanted
        for update skip locked
    ) due
    where t.ctid = due.ctid and not due.is_overdue
    returning
        t.task_id, t.token, t.key, t.payload, t.attempt + 1,
        case when t.checkpoints = 0 then '{}' else mend._checkpoints(t.task_id) end, t.org, t.site, t.lease;
end;
$$;

-- Starts the lease of a locked task afresh, and returns when it now ends.
create or replace function mend._renew_lease(id bigint, length interval, out ends_at timestamptz)
language plpgsql as $$
begin
    ends_at := mend.now() + length;
    update mend._task t set run_at = ends_at, lease = length where t.task_id = id;
end;
$$;

-- Renews the leases of tasks that another transaction has locked. Their rows cannot be written, so the new end is kept
-- beside them until mend._apply_pending_renewal needs it. Returns the tasks whose tokens are current.
create or replace function mend._renew_later(ids bigint[], tokens bigint[], length interval) returns bigint[]
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    t record;
    renewed bigint[];
begin
    -- A row that is past its end protects nothing, and the table has no others but those of recently locked tasks.
    delete from mend._pending_renewal r
    where r.ctid = any (array(
        select x.ctid from mend._pending_renewal x where x.ends_at <= now for update skip locked));
    for t in
        select s.task_id, s.token, s.lease from unnest(ids, tokens) u (task_id, token)
        cross join lateral (select * from mend._task x where x.task_id = u.task_id offset 0) s
        where mend._is_current_token(s.token, u.token)
        order by s.token
    loop
        insert into mend._pending_renewal (token, ends_at) values (t.token, now + coalesce(length, t.lease))
        on conflict (token) do update set ends_at = excluded.ends_at;
        renewed := renewed || t.task_id;
    end loop;
    return renewed;
end;
$$;

-- For a locked task whose lease looks expired: whether it was renewed by mend._renew_later, in which case its row now
-- says so.
create or replace function mend._apply_pending_renewal(t mend._task) returns boolean
language plpgsql as $$
declare
    renewed_until constant timestamptz := (select r.ends_at from mend._pending_renewal r where r.token = t.token);
begin
    update mend._task s set run_at = renewed_until where s.task_id = t.task_id and renewed_until > mend.now();
    return found;
end;
$$;

-- Waiting to running, for locked tasks whose rows have been requeued in a job table. The application runs such a row
-- without a lease, so the task is next due when it reaches max_age with no outcome seen.
create or replace function mend._await_rows(ids bigint[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    update mend._task t
    set state = 'running', run_at = coalesce(t.stale_at, 'infinity'), awaited_since = now
    where t.task_id = any (ids);
end;
$$;

-- Running to waiting, without a failure. `has_tried` says that the worker did run the task, so its earlier failures no
-- longer describe it: it needs no help, and is not ageing. An alert's max_age counts from when it was raised.
create or replace function mend._defer(
    q mend._queue, ids bigint[], due_at timestamptz, has_tried boolean default false
)
returns void
language plpgsql as $$
begin
    update mend._task t
    set state = 'waiting', run_at = due_at, token = null, probing = null, step = null,
        stop_reason = case when not has_tried then t.stop_reason end,
        failing_since = case when not has_tried or q.queue_id = 0 then t.failing_since end,
        stale_at = case when not has_tried or q.queue_id = 0 then t.stale_at end
    where t.task_id = any (ids);

    if due_at <= mend.now() then
        perform mend._wake(q);
    end if;
end;
$$;

-- Makes locked tasks that are waiting for a later time due now, and returns those that changed. A blocked task is due
-- already, and keeps its place in its wait list.
create or replace function mend._make_due(q mend._queue, ids bigint[]) returns bigint[]
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    made_due bigint[];
begin
    with due as (
        update mend._task t set run_at = now
        where t.task_id = any (array(
            select s.task_id from unnest(ids) u (id)
            cross join lateral (select * from mend._task x where x.task_id = u.id offset 0) s
            where s.state = 'waiting' and s.run_at > now and not mend._is_blocked(s)))
        returning t.task_id
    )
    select coalesce(array_agg(d.task_id), '{}') into made_due from due d;

    if made_due <> '{}' then
        -- End any mend.sleep too, or the handler would only be deferred again until the old time.
        update mend._wait w set until = least(w.until, now) where w.task_id = any (made_due) and not w.is_for_signal;
        perform mend._wake(q);
    end if;
    return made_due;
end;
$$;

-- Puts locked, waiting tasks on a gate's wait list, where claims do not read them.
create or replace function mend._block(ids bigint[], wait_list bigint) returns void
language plpgsql as $$
begin
    with blocked as (
        update mend._task t set due_since = t.run_at, run_at = 'infinity', probing = null where t.task_id = any (ids)
        returning t.task_id, t.due_since
    )
    insert into mend._blocked_task (wait_list_id, due_since, task_id)
    select wait_list, p.due_since, p.task_id from blocked p
    on conflict do nothing;
end;
$$;

-- Takes up to `max_rows` tasks within `scopes` off a locked wait list, longest due first, and restores their due times.
-- `only_ids` restricts it to those tasks. Returns how many. An entry whose task is no longer blocked is deleted too.
-- There may be a whole cancelled backlog of those, so it stops at `ends_at` if it has anything to keep.
create or replace function mend._unblock(
    q mend._queue, wait_list bigint, max_rows integer, scopes text[], ends_at timestamptz, only_ids bigint[]
)
returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    entry record;
    places tid[];
    ids bigint[] := array[]::bigint[];
begin
    for entry in
        select p.ctid as place, p.task_id from mend._blocked_task p
        where p.wait_list_id = wait_list and (only_ids is null or p.task_id = any (only_ids))
        order by p.due_since, p.task_id
        limit cardinality(only_ids)
    loop
        exit when cardinality(ids) >= max_rows;
        if places is not null and clock_timestamp() >= ends_at then
            perform mend._ask_for_another_claim(q);
            exit;
        end if;
        perform from mend._task t
        where t.task_id = entry.task_id and mend._is_blocked(t) and mend._covers(scopes, t.org, t.site)
        for update skip locked;
        if found then
            ids := ids || entry.task_id;
        end if;
        if found or not exists (select from mend._task t where t.task_id = entry.task_id and mend._is_blocked(t)) then
            places := places || entry.place;
        end if;
    end loop;

    delete from mend._blocked_task p where p.ctid = any (places);
    update mend._task t set run_at = least(t.due_since, now), due_since = null where t.task_id = any (ids);
    return cardinality(ids);
end;
$$;

-- Says that a claim has stopped early with work left for the next. Its caller learns that from mend.should_claim_again,
-- and listening workers are woken, since the claim may have no row to return.
create or replace function mend._ask_for_another_claim(q mend._queue) returns void
language plpgsql as $$
begin
    perform set_config('mend.claim_again', 'on', true), mend._wake(q);
end;
$$;

-- Records that locked tasks stayed open without progress: by a heartbeat, in which case the task has a token, or by
-- being deferred, in which case it has none. mend._stalled_workers alerts when that has gone on for too long.
create or replace function mend._note_no_progress(ids bigint[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    insert into mend._no_progress as l (task_id, queue_id, checkpoints, token, since, last_at)
    select t.task_id, t.queue_id, t.checkpoints, t.token, now, now from mend._task t where t.task_id = any (ids)
    on conflict (task_id) do update
    set checkpoints = excluded.checkpoints, token = excluded.token, last_at = now,
        since = case when l.checkpoints = excluded.checkpoints and l.token is null then l.since else now end
    -- A heartbeat does not overwrite the record of a deferral. Otherwise a task that heartbeats and defers on every
    -- attempt would restart `since` each time, and never be reported.
    where l.checkpoints <> excluded.checkpoints or excluded.token is null or l.token <> excluded.token;
end;
$$;

-- Deletes the mend._no_progress rows of tasks that have closed. Closing a task does not delete its row, because most
-- tasks have none and mend.complete would pay for the lookup.
create or replace function mend._prune_no_progress(scopes text[]) returns void
language plpgsql as $$
begin
    delete from mend._no_progress l
    where l.task_id = any (array(
        select s.task_id from mend._queue q
        join mend._no_progress s on s.queue_id = any (array[q.queue_id])
        where mend._overlaps(scopes, q.org, q.site)
            and (select mend._is_open(t.state) from mend._task t where t.task_id = s.task_id) is not true
        for update of s skip locked));
end;
$$;

-- Writes the `stale_at`, `warn_at` and `deadline_at` of `t` to its locked row. The watchdog acts on those three times.
create or replace function mend._set_alarms(t mend._task) returns void
language plpgsql as $$
begin
    update mend._task s
    set stale_at = t.stale_at, warn_at = t.warn_at, deadline_at = t.deadline_at,
        -- A requeued row of a job table is due when it goes stale; see mend._await_rows.
        run_at = case
            when s.state = 'running' and s.token is null then coalesce(t.stale_at, 'infinity') else s.run_at
        end
    where s.task_id = t.task_id;
end;
$$;
