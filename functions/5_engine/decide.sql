-- Decides what a failure means for its task: its class, whether it spends an attempt, and when to retry or why to stop.
-- mend._decide returns a mend._decision and changes no task; its caller in fail.sql records the decision and acts on
-- its `stop_reason`. A null stop reason is a plain retry, 'needs_help' is a retry that also opens an incident, and any
-- other ends the retries.
--
-- The rest of the file tells whether an `auth` or `quota` failure is the task's own, such as a 403 for one document, or
-- is shared, such as an expired API key. An own fault spends attempts like any other; a shared one needs a person.

-- Decides one failure of a locked task. The class comes from mend._classify, and the policy from mend._policy_for.
create or replace function mend._decide(q mend._queue, t mend._task, e mend._report, shared_after text[] default null)
returns mend._decision
language plpgsql as $$
declare
    c constant mend._classification := mend._classify(q, e, t.org, t.site);
    now constant timestamptz := mend.now();
    stale_at constant timestamptz := coalesce(t.failing_since, now) + (q.policy).max_age;
    fault record;
    r mend._decision;
    p mend.policy;
    nth integer;
    is_counted boolean;
    failures_per_attempt integer := 1;
begin
    -- Fast path: the failure spends an attempt, and its wait is precomputed in the queue's `waits`. It must give the
    -- same decision as the code below; see "Fast paths" in docs/CONTRIBUTING.md.
    if t.attempt < cardinality(q.waits) and c.class <> all ('{permanent,rate_limited,auth,quota}')
        and num_nonnulls(e.origin, e.retry_after, e.step, t.step, t.probing, t.deadline_at) + t.free_failures = 0
        and t.checkpoints = 0 and t.run_at is not null and (stale_at <= now) is not true
    then
        return row(
            e, now, t.attempt + 1, (q.policy).max_attempts, true, c.class, c.rule, null, null, 'waiting', null,
            now + q.waits[t.attempt + 1] * (1 - (q.policy).jitter::float8 * random()),
            t.attempt + 1, 0, coalesce(t.failing_since, now), stale_at, null, null)::mend._decision;
    end if;

    r.report := e;
    r.failed_at := least(e.failed_at, now);
    r.class := c.class;
    r.rule := c.rule;
    r.failing_since := coalesce(t.failing_since, r.failed_at);
    -- These two classes stop other tasks too. So the caller and the queue's own rules are believed, but a match of a
    -- built-in rule is checked against how other tasks are doing.
    if r.class = any ('{auth,quota}') then
        if e.class is null and (not q.has_rules or mend._users_rule(q, e, t.org, t.site) is null) then
            -- A 403 with Retry-After is a rate limit, not bad credentials.
            if e.retry_after is not null and r.class = 'auth' and (r.rule like 'HTTP 403%' or e.http_status = 403) then
                r.class := 'rate_limited';
                r.rule := 'HTTP 403 with Retry-After';
            else
                fault := mend._attribute_fault(q, t, r.failing_since, shared_after);
                r.is_own := nullif(fault.is_own, false);
                r.after_success := fault.after_success;
            end if;
        end if;
    end if;

    r.step := e.step;
    if r.step is null and (t.step is not null or t.checkpoints > 0) then
        r.step := mend._step_of_failure(t, e.message);
    end if;
    p := mend._policy_for(q, r.step, r.class, t.org, t.site);
    r.max_attempts := p.max_attempts;
    r.failed_attempt := least(t.attempt, 2147483646) + 1;
    r.attempt := t.attempt;
    r.free_failures := t.free_failures;
    r.spent := false;

    -- A job table's failure may be reported a second time. Keep what mend._unrecord needs to reverse this one.
    if e.origin in ('capture', 'report') then
        r.pairing := row(e.origin, pg_current_xact_id(), t.state, t.probing)::mend._pairing;
    end if;
    if mend._stops_task(e.origin) then
        r.state := 'dead';
        r.stop_reason := replace(e.origin, 'backfill', 'stale');
        return r;
    elsif t.run_at is null then
        -- The task is dead, recovering or compensating, so the failure is only added to its history.
        r.state := t.state;
        r.stop_reason := t.stop_reason;
        return r;
    end if;

    -- Does the failure spend an attempt? A probe that fails because the outage is still on does not. `nth` is the
    -- position in the backoff schedule.
    if t.probing is not null and r.is_own is null and e.origin is distinct from 'exit'
        and mend._is_excused(t.probing, r.class)
    then
        nth := greatest(t.attempt, 1);
        -- Count it all the same if there is no max_age to end the retries, or if it may be a bug in the task, so that a
        -- person is alerted in the end.
        is_counted := p.max_age is null or r.class = 'unknown';
        r.free_failures := t.free_failures + is_counted::integer;
        -- During an outage a few failures in a row say little about the task, so four count as one attempt.
        failures_per_attempt := case when r.class = 'unknown' then 1 else 4 end;
        -- A sweep's long cooldown is for rows that are at fault, and this one is not.
        if t.run_id is not null then
            p.max_delay := least(p.max_delay, '2 minutes');
        -- A row that a weak dependency turned away has served its backoff, and the slow start now paces it. Another
        -- backoff would leave the next rounds short of rows, and each round takes a poll.
        elsif not (mend._kind(q)).leases and r.class <> 'unknown'
            and (select s.has_answered from mend._circuit s where s.circuit_id = t.probing)
        then
            p.max_delay := least(p.max_delay, '30 seconds');
        end if;
    elsif p.spends_attempt or r.is_own or e.origin = 'exit' then
        r.spent := true;
        r.attempt := r.failed_attempt;
        nth := r.attempt;
    else
        r.free_failures := least(t.free_failures, 1000000) + 1;
        nth := r.free_failures;
    end if;

    if q.has_pauses then
        r.stale_at := mend._stale_at(q, t, r.failing_since, p);
    else
        r.stale_at := r.failing_since + p.max_age;
    end if;
    r.stop_reason := case
        when t.deadline_at <= now then 'deadline'
        when r.spent and r.attempt >= p.max_attempts
            then case when r.class = 'permanent' then 'permanent' else 'exhausted' end
        when r.stale_at <= now then 'stale'
        -- A Retry-After of over 30 days is more likely a Unix time that was taken for seconds.
        when e.retry_after > '720 hours' and coalesce(r.stale_at > now + interval '168 hours', true) then 'needs_help'
        -- A shared auth or quota fault needs a person at once. Failures that spend no attempt need one in the end if
        -- there is no max_age, or they would go on for ever, unseen.
        when r.class in ('auth', 'quota') and r.is_own is null or (
            coalesce(is_counted, p.max_age is null) and r.free_failures / failures_per_attempt >= p.max_attempts
        ) then 'needs_help'
    end;
    if r.stop_reason <> 'needs_help' then
        r.state := 'dead';
        r.stale_at := null;
        return r;
    end if;

    r.state := 'waiting';
    if t.run_id is not null and r.class = 'rate_limited' then
        p := mend._rate_limited_policy(t, p, e.retry_after);
    end if;
    -- A sweep's expired lease may be found hours later, so its cooldown runs from the last renewal of the lease.
    r.retry_at := case when e.origin = 'lease' and t.run_id is not null then t.run_at - t.lease else r.failed_at end
        + mend._wait(p, nth) * (1 - p.jitter::float8 * random());
    -- Jitter only lengthens a Retry-After, so that tasks given the same time do not all return at once.
    if e.retry_after is not null then
        r.retry_at := greatest(r.retry_at, r.failed_at + e.retry_after * (1 + p.jitter::float8 * random()));
    end if;
    return r;
end;
$$;

-- Whether an `auth` or `quota` failure is the task's own. Its neighbours are the tasks of its run, or else of its queue
-- and org. If none of them has succeeded since an hour before it began to fail, the fault is shared, unless the task's
-- previous failure was already found to be its own. Otherwise the fault is its own until mend._shared_faults finds
-- enough such failures since the latest success: in this batch (`shared_after`), or in an earlier one, which left
-- 'shared ' and the name of that success in mend._failure.after_success.
--
-- Only a task's first such failure counts as evidence, and gets an `after_success`. Otherwise a few bad rows, retried
-- while the queue is quiet, would pass for an outage.
create or replace function mend._attribute_fault(
    q mend._queue, t mend._task, failing_since timestamptz, shared_after text[],
    out is_own boolean, out after_success text
)
language plpgsql stable as $$
declare
    success constant text := mend._last_success(q, t, failing_since - interval '1 hour');
    is_first constant boolean := coalesce(t.class not in ('auth', 'quota'), true);
begin
    if success is null then
        is_own := not is_first and t.stop_reason is null and t.attempt > 0;
        return;
    end if;
    is_own := (success = any (shared_after)) is not true
        and not exists (select from mend._failure f where f.after_success = 'shared ' || success);
    after_success := case when is_first then case when is_own then '' else 'shared ' end || success end;
end;
$$;

-- A name for the latest success among a task's neighbours, or null if there was none since `since` (or in its run). The
-- name is only compared with others, so all that matters is that it changes with each success.
create or replace function mend._last_success(q mend._queue, t mend._task, since timestamptz) returns text
language plpgsql stable as $$
begin
    if t.run_id is not null then
        return (select format('run %s: %s', r.run_id, r.succeeded) from mend._run r
            where r.run_id = t.run_id and r.succeeded > 0);
    end if;
    return nullif(concat(
        (
            select 'task ' || s.task_id
            from (
                select s.task_id, s.org, s.state from mend._task s
                where s.queue_id = q.queue_id and s.closed_at >= since
                order by s.closed_at desc, s.task_id desc limit 5000
            ) s
            where s.state = 'succeeded' and s.org is not distinct from t.org limit 1
        ),
        -- Work that never failed may have no task; see mend._count_row_successes.
        (
            select ' call ' || max(s.success_tick) from mend._call_count s
            where s.counter_id = -q.queue_id and s.partition_key = coalesce(t.org, '') and s.bucket >= since
        )), '');
end;
$$;

-- Returns the successes, named as by mend._last_success, after which `auth` and `quota` failures count as shared once
-- `decisions` are included. That takes five tasks failing since the success, and at least one for every twenty that ran
-- at the same time. A batch reports its failures together, so five in a row say little by themselves.
create or replace function mend._shared_faults(q mend._queue, decisions mend._decision[]) returns text[]
language plpgsql stable as $$
declare
    fault record;
    failed bigint;
    shared_after text[];
begin
    for fault in
        select r.after_success, count(*) as tasks, min((r.report).task_id) as task_id
        from unnest(decisions) r where r.is_own and r.after_success is not null group by 1
    loop
        failed := fault.tasks + (select count(*) from mend._failure f where f.after_success = fault.after_success);
        continue when failed < 5;
        if failed * 20 >= mend._count_concurrent_tasks(q, fault.task_id) - fault.tasks then
            shared_after := shared_after || fault.after_success;
        end if;
    end loop;
    return shared_after;
end;
$$;

-- Since when other tasks count as having run beside this one: since it was claimed, but for an hour at most. A job
-- table's task has no lease, so it is taken to have begun a minute ago. mend._prunable keeps what has closed since.
create or replace function mend._concurrent_since(t mend._task, now timestamptz) returns timestamptz
language sql stable as $$
    select case
        when t.token is null then now - interval '1 minute'
        else greatest(t.run_at - t.lease, now - interval '1 hour')
    end;
$$;

-- How many tasks ran at the same time as this one, itself included: its neighbours that have succeeded meanwhile, and
-- those of the same claim that are still running. In a job table, the successes of work that has no task are used if
-- they are more.
create or replace function mend._count_concurrent_tasks(q mend._queue, id bigint) returns bigint
language plpgsql stable as $$
declare
    t constant mend._task := (select s from mend._task s where s.task_id = id);
    since constant timestamptz := mend._concurrent_since(t, mend.now());
begin
    return greatest(
        (
            select count(*)
            from (
                (select s.org, s.run_id, s.state from mend._task s
                where s.queue_id = q.queue_id and s.closed_at >= since limit 10000)
                union all
                (select s.org, s.run_id, s.state from mend._task s
                where s.queue_id = q.queue_id and s.run_at = t.run_at and s.closed_at is null limit 10000)
            ) s
            where s.state in ('succeeded', 'running')
                and coalesce(s.run_id = t.run_id, t.run_id is null and s.org is not distinct from t.org)
        ),
        (
            select sum(s.successes)::bigint from mend._call_count s
            where t.token is null and s.counter_id = -q.queue_id and s.partition_key = coalesce(t.org, '')
                and s.bucket >= mend._bucket('1 minute', since)
        ));
end;
$$;

-- Whether a report from this origin is pg_mend's own order to stop a task, and not the failure of an attempt. The
-- origin then becomes the stop reason, and no breaker counts the report.
create or replace function mend._stops_task(origin text) returns boolean
language sql immutable as $$
    select coalesce(
        origin = any (
            '{deadline,operator,backfill,observed,uncertain,not_taken,unstorable,in_doubt,row_changed,row_left}'
        ), false
    );
$$;
