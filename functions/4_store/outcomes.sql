-- Writes the outcome of an attempt to a task's row and to its history in mend._failure. Nothing is decided here: the
-- callers in 5_engine have locked the tasks and chosen their new states, and states.sql lists which changes are legal.
-- On the failure path, mend._fail (5_engine/fail.sql) calls mend._record, and a task that is not retried goes on to
-- mend._set_dead and mend._set_incident. For `ctid` and `= any (array[x])`, see "Planner idioms" in
-- docs/CONTRIBUTING.md.

-- Applies the decisions of mend._decide to their locked tasks, adds a row of mend._failure for each, and returns the
-- outcomes. A leased task's `step` is cleared with its lease. A job table's task has no lease, and its `step` is the
-- kind of job, so that is kept.
create or replace function mend._record(decisions mend._decision[]) returns mend.outcome[]
language plpgsql as $$
declare
    outcomes mend.outcome[];
begin
    with decided as (
        update mend._task t
        set state = r.state, stop_reason = r.stop_reason, run_at = r.retry_at, attempt = r.attempt,
            free_failures = r.free_failures, failures = t.failures + 1, class = r.class,
            failing_since = r.failing_since, stale_at = r.stale_at, token = null, probing = null,
            awaited_since = null, step = case when t.token is null then t.step end
        from unnest(decisions) r
        where t.task_id = any (array[(r.report).task_id])
        returning t.task_id, t.queue_id, t.org, t.site, t.failures, r.*
    ),
    history as (
        insert into mend._failure (
            task_id, queue_id, org, site, seq, failed_at, attempt, max_attempts, spent, class, rule, step, retry_at,
            pairing, message, error_type, code, http_status, traceback, after_success, fingerprint)
        select
            r.task_id, r.queue_id, r.org, r.site, r.failures, r.failed_at, r.failed_attempt, r.max_attempts, r.spent,
            r.class, r.rule, r.step, r.retry_at, r.pairing, (r.report).message, (r.report).error_type, (r.report).code,
            (r.report).http_status, (r.report).traceback, r.after_success, (r.report).fingerprint
        from decided r
    )
    select coalesce(array_agg(row(
        r.task_id, r.state, r.class, r.attempt, r.retry_at,
        mend._level(r.state, r.stop_reason, r.class, r.failures, null)
    )::mend.outcome), '{}')
    into outcomes
    from decided r;
    return outcomes;
end;
$$;

-- The fast path of mend._record, for one failure that is simply retried. It must write what mend._record would.
create or replace function mend._record_one(t mend._task, r mend._decision) returns void
language plpgsql as $$
declare
    e constant mend._report := r.report;
begin
    insert into mend._failure (
        task_id, queue_id, org, site, seq, failed_at, attempt, max_attempts, spent, class, rule, step, retry_at,
        pairing, message, error_type, code, http_status, traceback, fingerprint)
    values (
        t.task_id, t.queue_id, t.org, t.site, t.failures + 1, r.failed_at, r.failed_attempt, r.max_attempts, r.spent,
        r.class, r.rule, r.step, r.retry_at, r.pairing, e.message, e.error_type, e.code, e.http_status, e.traceback,
        e.fingerprint);

    update mend._task s
    set state = 'waiting', stop_reason = null, run_at = r.retry_at, attempt = r.attempt,
        free_failures = r.free_failures, failures = t.failures + 1, class = r.class, failing_since = r.failing_since,
        stale_at = r.stale_at, token = null, probing = null, awaited_since = null,
        step = case when s.token is null then s.step end
    where s.task_id = t.task_id;
end;
$$;

-- Whether a task's success concerns nothing else: it has no incident, parent, run, recovery, probe or unsettled step.
create or replace function mend._closes_plainly(t mend._task) returns boolean
language sql stable as $$
    select num_nonnulls(t.incident_id, t.parent_id, t.run_id, t.probing, t.begun_step, t.on_recovery) = 0
        and (t.checkpoints = 0 or mend._are_steps_settled(t.task_id));
$$;

-- The one undivided breaker that counts a queue's successes, or null if nothing counts them. It is 0, which is no
-- breaker's id, if they must be counted by the general path.
create or replace function mend._counter_of_successes(q mend._queue) returns bigint
language sql immutable as $$
    select case when q.has_retry_budgets or q.has_narrow_bindings then 0 else q.breaker_id end;
$$;

-- Running to succeeded: the fast path of mend.complete. It checks the token and the caller's access itself. The caller
-- has to count the success if there is a `breaker`.
create or replace function mend._complete_one(
    id bigint, given_token bigint, given jsonb, out is_closed boolean, out breaker bigint, out org text
)
language plpgsql as $$
declare
    its_key text;
begin
    update mend._task t
    set state = 'succeeded', closed_at = mend.now(), result = given,
        token = null, stale_at = null, deadline_at = null, warn_at = null
    where t.task_id = id and mend._is_current_token(t.token, given_token) and mend._closes_plainly(t)
        and mend._surely_may_work(t.org, t.site)
    returning
        true, t.key, t.org, (select mend._counter_of_successes(q) from mend._queue q where q.queue_id = t.queue_id)
    into is_closed, its_key, org, breaker;

    if its_key is not null then
        perform mend._free_keys(array[id]);
    end if;
end;
$$;

-- The same for mend.exchange, which has checked the access to `queue`. It waits for no lock. Returns the tasks that it
-- `closed`, and those that the caller has `to_count`, with their `breaker` and `org` if all have the same.
create or replace function mend._complete_plain(
    ids bigint[], tokens bigint[], results jsonb[], now timestamptz, queue bigint,
    out closed bigint[], out to_count bigint[], out breaker bigint, out org text
)
language plpgsql as $$
declare
    done record;
    keyed bigint[];
begin
    for done in
        update mend._task t
        set state = 'succeeded', closed_at = now, result = u.result,
            token = null, stale_at = null, deadline_at = null, warn_at = null
        from (select unnest(ids), unnest(tokens), unnest(results)) u (id, token, result)
        where t.ctid = (
            select s.ctid from mend._task s
            where s.task_id = u.id and mend._is_current_token(s.token, u.token)
                and (s.queue_id = queue) is true and mend._closes_plainly(s)
            for update skip locked)
        returning t.task_id, t.key is not null as has_key, t.org,
            (select mend._counter_of_successes(q) from mend._queue q where q.queue_id = queue) as breaker
    loop
        closed := closed || done.task_id;
        if done.has_key then
            keyed := keyed || done.task_id;
        end if;
        continue when done.breaker is null;
        if to_count is null then
            breaker := done.breaker;
            org := done.org;
        elsif done.breaker <> breaker or done.org is distinct from org then
            breaker := null;
        end if;
        to_count := to_count || done.task_id;
    end loop;

    if keyed is not null then
        perform mend._free_keys(keyed);
    end if;
end;
$$;

-- Running to waiting: the fast path of mend.exchange for failures in `queue` whose errors are in mend._error_cache, and
-- which spend an attempt and are retried after one of the queue's `waits`. It must write what mend._decide and
-- mend._record would. It waits for no lock, and returns the tasks that it took, which no breaker has yet counted.
create or replace function mend._retry_plain(
    queue bigint, now timestamptz, ids bigint[], tokens bigint[], messages text[], error_types text[],
    tracebacks text[], codes text[], http_statuses integer[], out retried bigint[]
)
language plpgsql as $$
declare
    p record;
    id bigint;
begin
    select s.waits, (s.policy).jitter::float8, (s.policy).max_age, (s.policy).max_attempts into p
    from mend._queue s where s.queue_id = queue and not s.has_rules;
    for id in
        with decided as (
            update mend._task t
            set state = 'waiting', stop_reason = null, token = null, attempt = t.attempt + 1, failures = t.failures + 1,
                run_at = now + p.waits[t.attempt + 1] * (1 - p.jitter * random()), class = c.class,
                failing_since = coalesce(t.failing_since, now), stale_at = coalesce(t.failing_since, now) + p.max_age
            from (
                select unnest(ids), unnest(tokens), unnest(messages), unnest(error_types), unnest(tracebacks),
                    unnest(codes), unnest(http_statuses)
            ) u (id, token, message, error_type, traceback, code, http_status)
            cross join lateral (
                select f.class, f.rule, f.fingerprint from mend._error_cache f
                where f.cache_key = mend._cache_key(u.message, u.error_type, u.code, u.http_status, u.traceback)
                limit 1
            ) c
            where c.class <> all ('{permanent,rate_limited,auth,quota}') and t.ctid = (
                select s.ctid from mend._task s
                where s.task_id = u.id and mend._is_current_token(s.token, u.token) and (s.queue_id = queue) is true
                    and s.attempt < cardinality(p.waits) and (s.failing_since + p.max_age <= now) is not true
                    and num_nonnulls(s.begun_step, s.probing, s.deadline_at) + s.free_failures + s.checkpoints = 0
                for update skip locked)
            returning t.task_id, t.org, t.site, t.failures, t.attempt, t.run_at, c.*, u.message, u.error_type,
                u.traceback, u.code, u.http_status
        )
        insert into mend._failure (
            task_id, queue_id, org, site, seq, failed_at, attempt, max_attempts, spent, class, rule, retry_at, message,
            error_type, code, http_status, traceback, fingerprint)
        select
            r.task_id, queue, r.org, r.site, r.failures, now, r.attempt, p.max_attempts, true, r.class, r.rule,
            r.run_at, r.message, r.error_type, r.code, r.http_status, r.traceback, r.fingerprint
        from decided r
        returning task_id
    loop
        retried := retried || id;
    end loop;
end;
$$;

-- Closes locked tasks, takes them out of their incidents and frees their keys. `results` runs parallel to `ids`.
-- `incidents` returns the incidents that they left, and `relatives` those of `ids` that have a parent or a child.
create or replace function mend._set_closed(
    ids bigint[], final_state text, final_note text, results jsonb[], out incidents bigint[], out relatives bigint[]
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    keyed bigint[];
begin
    with closed as (
        update mend._task t
        set state = final_state, closed_at = now, note = final_note, result = u.result,
            token = null, probing = null, stale_at = null, deadline_at = null, warn_at = null
        from unnest(ids, results) u (task_id, result)
        where t.task_id = any (array[u.task_id])
        returning t.task_id, t.incident_id, t.key, coalesce(t.parent_id, t.child_id) as relative
    ),
    gone as (
        delete from mend._incident_task m
        where m.ctid = any (array(
            select mend._incident_entry(c.incident_id, c.task_id) from closed c where c.incident_id is not null))
    )
    select
        array_agg(c.incident_id) filter (where c.incident_id is not null),
        array_agg(c.task_id) filter (where c.relative is not null),
        array_agg(c.task_id) filter (where c.key is not null)
    into incidents, relatives, keyed
    from closed c;

    if keyed is not null then
        perform mend._free_keys(keyed);
    end if;
end;
$$;

-- Resolved or wontfix to dead: opens locked tasks again, and takes their keys back. One that was still being retried
-- when it was resolved gets the stop reason 'operator'.
create or replace function mend._unclose(ids bigint[]) returns void
language plpgsql as $$
begin
    update mend._task_key k set place = default
    where k.ctid = any (array(
        select mend._key_entry(t.queue_id, t.org, t.key, t.task_id) from mend._task t where t.task_id = any (ids)));
    update mend._task t
    set state = 'dead', closed_at = null, run_at = null, incident_id = null, child_id = null,
        stop_reason = coalesce(nullif(t.stop_reason, 'needs_help'), 'operator')
    where t.task_id = any (ids);
    -- Its doubts are shown by its own incident again, and so need no placeholder.
    update mend._doubt d set escalate_at = null where d.task_id = any (ids);
end;
$$;

-- Makes locked tasks dead, with `why` as their stop reason if it is given. Returns those that have a parent.
create or replace function mend._set_dead(ids bigint[], why text default null) returns bigint[]
language plpgsql as $$
declare
    children bigint[];
begin
    with died as (
        update mend._task t
        set state = 'dead', stop_reason = coalesce(why, t.stop_reason), run_at = null, child_id = null, probing = null,
            stale_at = null, deadline_at = null, warn_at = null,
            note = mend._note_on_steps(t.task_id, t.begun_step)
        where t.task_id = any (ids)
        returning t.task_id, t.parent_id
    )
    select array_agg(m.task_id) into children from died m where m.parent_id is not null;
    return children;
end;
$$;

-- To recovering or compensating: makes a locked task wait for `child`, which is its recovery or its next undo.
-- `on_success` is 'retry' or 'resolve', and says what a successful recovery does to the task.
create or replace function mend._await_child(id bigint, new_state text, child bigint, on_success text) returns void
language plpgsql as $$
begin
    -- The task's deadline still applies during a recovery, but an undo has to finish however long it takes.
    update mend._task t
    set state = new_state, child_id = child, on_recovery = coalesce(on_success, t.on_recovery),
        stop_reason = coalesce(t.stop_reason, 'needs_help'), run_at = null, token = null, probing = null,
        stale_at = null, step = case when t.token is null then t.step end,
        deadline_at = case when new_state = 'recovering' then t.deadline_at end,
        warn_at = case when new_state = 'recovering' then t.warn_at end
    where t.task_id = id;
end;
$$;

-- Unlinks a locked task from its undo or recovery. The caller must then give the task its next state.
create or replace function mend._forget_child(id bigint) returns void
language plpgsql as $$
begin
    update mend._task t set child_id = null where t.task_id = id;
end;
$$;

-- Recovering to waiting, for a locked task that still has retries. It is due when its last retry was scheduled.
create or replace function mend._resume(q mend._queue, t mend._task) returns void
language plpgsql as $$
begin
    update mend._task s
    set state = 'waiting', stale_at = mend._stale_at(q, t, t.failing_since, mend._policy_of_task(q, t)),
        run_at = (
            select f.retry_at from mend._failure f
            where f.task_id = t.task_id and f.retry_at is not null
            order by f.seq desc limit 1)
    where s.task_id = t.task_id;
end;
$$;

-- Dead or recovering to waiting: makes locked tasks due now with all their attempts, after a redrive or a recovery.
-- Steps that were undone lose their checkpoints, so that they run again. Only a manual redrive restarts the deadline
-- and allows another recovery; `is_manual_redrive` is false for an automatic one, as it is after a recovery.
create or replace function mend._start_afresh(q mend._queue, ids bigint[], is_manual_redrive boolean) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    -- A job table's requeued row has no lease to expire, so max_age starts now in case no outcome is ever seen.
    aging_since constant timestamptz := case when not (mend._kind(q)).leases then now end;
begin
    perform mend._forget_undone_steps(ids);
    -- If the last thing that a task did was to time out in mend.wait_for, a manual redrive makes it wait again.
    delete from mend._checkpoint c
    where is_manual_redrive and c.task_id = any (ids) and c.has_timed_out
        and (select t.checkpoints = c.seq and t.begun_step is null from mend._task t where t.task_id = c.task_id);
    update mend._checkpoint c
    set undo = null, undo_queue_id = null, undo_task_id = null
    where c.task_id = any (ids) and c.undo is not null;

    update mend._doubt d set must_undo = false where d.task_id = any (ids) and d.must_undo;
    delete from mend._wait w where w.task_id = any (ids);

    delete from mend._no_progress l where l.task_id = any (ids);
    update mend._task t
    set state = 'waiting', run_at = now, attempt = 0, free_failures = 0, stop_reason = null, class = null, note = null,
        child_id = null, begun_step = null, awaited_since = null, failing_since = aging_since,
        stale_at = case
            when aging_since is not null then now + (mend._policy_for(q, null, null, t.org, t.site)).max_age
        end,
        on_recovery = case when not is_manual_redrive then t.on_recovery end,
        deadline_at = case when is_manual_redrive then now + t.deadline else t.deadline_at end,
        warn_at = case when is_manual_redrive then now + t.deadline * 0.8 else t.warn_at end
    where t.task_id = any (ids);

    perform mend._wake(q);
end;
$$;

-- A job table's failure can arrive twice: from the table (origin 'capture') and from mend.report_failure ('report').
-- Returns the task's last failure if it has arrived only from `origin`, and the task has been neither requeued nor
-- redriven since. The caller then treats its own report as the same attempt.
create or replace function mend._unpaired_failure(t mend._task, origin text) returns mend._failure
language plpgsql stable as $$
begin
    return (
        select f from mend._failure f
        where f.task_id = t.task_id and f.seq = t.failures and (f.pairing).origin = origin
            and t.awaited_since is null and t.class is not null
    );
end;
$$;

-- Reverses mend._record for the last failure of a locked task, and deletes any recovery that the failure started. Use
-- it only for a failure that this transaction recorded, which no other can have seen.
create or replace function mend._unrecord(t mend._task, f mend._failure) returns void
language plpgsql as $$
begin
    delete from mend._failure s where s.task_id = f.task_id and s.seq = f.seq;

    -- The task had already stopped retrying, so the failure changed nothing but its count.
    if (f.pairing).former_state not in ('waiting', 'running') then
        update mend._task s set failures = s.failures - 1 where s.task_id = t.task_id;
        return;
    end if;

    update mend._task s
    set state = 'waiting', run_at = f.failed_at, stop_reason = null, probing = (f.pairing).probing,
        child_id = null, on_recovery = case when s.child_id is null then s.on_recovery end,
        failures = s.failures - 1, attempt = s.attempt - f.spent::integer,
        free_failures = greatest(s.free_failures - (not f.spent)::integer, 0)
    where s.task_id = t.task_id;
    perform mend._delete_tasks(array[t.child_id]);
    perform mend._set_incident(array[t.task_id], null) where t.stop_reason is not null;
end;
$$;

-- Moves locked, open tasks to an incident, or out of any. Returns the incidents that they left.
create or replace function mend._set_incident(ids bigint[], incident bigint) returns bigint[]
language plpgsql as $$
declare
    left_behind bigint[];
begin
    with moving as materialized (
        select t.task_id, t.incident_id from mend._task t
        where t.task_id = any (ids) and t.incident_id is distinct from incident
    ),
    moved as (
        update mend._task t set incident_id = incident from moving g where t.task_id = any (array[g.task_id])
    ),
    gone as (
        delete from mend._incident_task m
        where m.ctid = any (array(
            select mend._incident_entry(g.incident_id, g.task_id) from moving g where g.incident_id is not null))
    ),
    joined as (
        insert into mend._incident_task select incident, g.task_id from moving g where incident is not null
    )
    select array_agg(distinct g.incident_id) into left_behind from moving g where g.incident_id is not null;
    return left_behind;
end;
$$;

-- Fills in `fingerprint` for up to `max_rows` failures, and returns how many. The poller does this so that mend.fail
-- need not. Readers compute a missing fingerprint themselves, so a poller that falls behind only makes them slower.
create or replace function mend._save_fingerprints(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    saved integer;
begin
    with texts as materialized (
        select u.message, u.error_type, u.code, u.http_status, array_agg(u.place) as places,
            mend._cache_key(u.message, u.error_type, u.code, u.http_status, null) as key
        from (
            select s.ctid as place, s.message, s.error_type, s.code, s.http_status
            from mend._failure s
            where s.fingerprint is null and coalesce(s.queue_id = only_queue, true)
                and mend._covers(scopes, s.org, s.site)
            limit max_rows
            for no key update skip locked
        ) u
        group by u.message, u.error_type, u.code, u.http_status
    ),
    -- Finding the fingerprint of a whole key costs as much as five others, so it is done for the key's sixth text.
    sampled as materialized (
        select t.*, case when t.key is not null and row_number() over (partition by t.key) = 6
            then mend._shared_fingerprint(t.message, t.error_type, t.code, t.http_status) end as shared
        from texts t
    ),
    fingerprints as materialized (
        select t.places, coalesce(
            min(t.shared) over (partition by t.key), mend.fingerprint(t.message, t.error_type, t.code, t.http_status)
        ) as fingerprint
        from sampled t
    )
    update mend._failure f set fingerprint = x.fingerprint
    from (select t.fingerprint, unnest(t.places) as place from fingerprints t) x
    where f.ctid = x.place;
    get diagnostics saved = row_count;
    return saved;
end;
$$;
