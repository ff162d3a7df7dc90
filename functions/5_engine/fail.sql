-- Handles a failed attempt: decides what it means, records it, and passes on a task that is not simply retried. Every
-- failure comes through here, whether from a worker, a job table, an expired lease or an operator. For each stage from
-- mend.fail to a page, see "One failure, from `fail` to the page" in docs/CONTRIBUTING.md.

create or replace view mend.failures with (security_invoker = true) as
select
    f.task_id,
    q.name as queue,
    f.org,
    f.site,
    f.seq,
    f.attempt,
    f.spent as spent_attempt,
    f.step,
    f.class,
    f.rule,
    f.message,
    f.error_type,
    f.code,
    f.http_status,
    f.traceback,
    coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status)) as fingerprint,
    f.failed_at,
    f.retry_at
from mend._failure as f
inner join mend._queue as q on f.queue_id = q.queue_id;

comment on view mend.failures is 'Every failure, for as long as its task is kept.';
comment on column mend.failures.task_id is 'The task.';
comment on column mend.failures.queue is 'The name of the queue.';
comment on column mend.failures.org is 'The organization, if any.';
comment on column mend.failures.site is 'The site, if any.';
comment on column mend.failures.seq is 'Its place among the task''s failures, from 1.';
comment on column mend.failures.attempt is 'The attempt that failed.';
comment on column mend.failures.spent_attempt is 'Whether it counted toward `max_attempts`.';
comment on column mend.failures.step is 'The step that failed, if known.';
comment on column mend.failures.class is 'Its class.';
comment on column mend.failures.rule is 'The rule that gave the class.';
comment on column mend.failures.message is 'The error, cut to 8 kB, with secrets masked.';
comment on column mend.failures.error_type is 'The type of the exception.';
comment on column mend.failures.code is 'The error''s own code, such as a SQLSTATE.';
comment on column mend.failures.http_status is 'The HTTP status.';
comment on column mend.failures.traceback is 'The traceback, cut to 64 kB, with secrets masked.';
comment on column mend.failures.fingerprint is 'Equal for failures with one cause.';
comment on column mend.failures.failed_at is 'When it was recorded.';
comment on column mend.failures.retry_at is 'When the retry was due, if there was one.';

-- The fast path of mend._fail, for one locked task. Most failures end in a retry and nothing else, which needs no
-- arrays. Any other goes to mend._fail, which makes the decision again. See "Fast paths" in docs/CONTRIBUTING.md.
create or replace function mend._fail_one(q mend._queue, t mend._task, e mend._report) returns mend.outcome
language plpgsql as $$
declare
    r mend._decision;
begin
    if num_nonnulls(t.run_id, t.begun_step, e.cost) = 0 then
        r := mend._decide(q, t, e);
    end if;
    if r.retry_at is null or r.stop_reason is not null or r.is_own then
        return (mend._fail(q, array[e]))[1];
    end if;

    perform mend._record_one(t, r);
    if q.has_breakers then
        perform mend._count_call(
            q, t.org, t.site, case when r.step is not null then mend._gated_step(q, r.step) end, r.class, t.probing,
            retry_after => case when r.class = 'rate_limited' then e.retry_after end,
            follows_unknown => t.class = 'unknown');
    end if;
    -- The last field is the level. It is what mend._level gives for a retry: 0 after the first failure, and then 1.
    return row(t.task_id, 'waiting', r.class, r.attempt, r.retry_at, least(t.failures, 1))::mend.outcome;
end;
$$;

-- The general path of a failure: decides each report, records it, counts it toward breakers, and passes on the tasks
-- that are not simply retried. The caller has locked the tasks, which are all in `q` and each named once. Only the
-- recursive call passes `shared_after`; see mend._shared_faults.
create or replace function mend._fail(q mend._queue, reports mend._report[], shared_after text[] default null)
returns mend.outcome[]
language plpgsql as $$
declare
    task record;
    r mend._decision;
    decisions mend._decision[];
    calls mend._call[];
    needing_help bigint[];
    own_faults bigint[];
    given_up bigint[];
    has_costs boolean := false;
    all_are_retried boolean := true;
    outcomes mend.outcome[];
begin
    for task in
        select
            mend._decide(q, t, e, shared_after) as decision, t.task_id, t.org, t.site, t.state, t.probing, t.class,
            t.token, e.origin, e.retry_after, t.run_id is not null or e.cost is not null as has_cost,
            case when t.begun_step is not null and e.origin is null then t end as in_step
        from unnest(reports) e
        join mend._task t on t.task_id = any (array[e.task_id])
    loop
        decisions := decisions || task.decision;
        -- Most failures end in a retry, and concern no step, run or breaker.
        continue when num_nonnulls((task.decision).stop_reason, (task.decision).is_own, task.in_step) = 0
            and not (task.has_cost or q.has_breakers);

        r := task.decision;
        has_costs := has_costs or task.has_cost;
        if (task.in_step).token is not null then
            perform mend._step_failed(task.in_step, (task.in_step).token, r.step, r.report);
            perform mend._note_step_ended(task.in_step, (task.in_step).token, r.step);
        end if;
        -- A worker knows nothing yet of a deadline or an operator's order. After any other failure, all that it can
        -- still be running is a step beside the one that failed.
        if task.origin is not null or (task.in_step).token is not null then
            perform mend._revoke_leases(
                array[task.task_id], only_in_step => coalesce(task.origin not in ('deadline', 'operator'), true))
            where task.token is not null;
        end if;

        if r.stop_reason is not null then
            all_are_retried := false;
            if r.stop_reason = 'needs_help' then
                needing_help := needing_help || task.task_id;
            elsif r.state = 'dead' and task.state <> 'dead' then
                given_up := given_up || task.task_id;
            end if;
        elsif r.is_own then
            all_are_retried := false;
            own_faults := own_faults || task.task_id;
        end if;

        if q.has_breakers and not mend._stops_task(task.origin) and task.origin is distinct from 'exit' then
            -- A task's own auth or quota fault says nothing about the dependency, so it counts as a permanent failure
            -- does. Neither does a probe whose lease expired, so it only frees its slot and is not counted as a probe.
            calls := calls || row(
                task.org, task.site, case when r.step is not null then mend._gated_step(q, r.step) end,
                case when r.is_own then 'permanent' else r.class end,
                case when task.origin is distinct from 'lease' then task.probing end,
                case when r.class = 'rate_limited' then task.retry_after end, task.class = 'unknown',
                (r.report).is_superseded, null
            )::mend._call;
        end if;
    end loop;

    -- Each failure was decided alone. If together they show that an auth or quota fault is shared, decide again.
    if not all_are_retried and shared_after is null then
        shared_after := mend._shared_faults(q, decisions);
        if shared_after is not null then
            return mend._fail(q, reports, shared_after);
        end if;
    end if;

    if has_costs then
        perform mend._charge_failures(reports);
        perform mend._slow_runs(decisions);
    end if;
    outcomes := mend._record(decisions);
    if calls is not null then
        perform mend._count_calls(q, calls);
    end if;
    if all_are_retried then
        return outcomes;
    end if;

    if needing_help is not null then
        perform mend._seek_help(q, needing_help);
    end if;
    if own_faults is not null then
        perform mend._start_recoveries(q, own_faults);
    end if;
    if given_up is not null then
        perform mend._give_up(q, given_up);
    end if;
    -- Read the outcomes again, since a recovery, an undo or an incident may have changed them.
    return array(select mend._outcome(o.task_id) from unnest(outcomes) o);
end;
$$;

-- For tasks with the stop reason 'needs_help', which go on retrying: starts a recovery that names their class, or else
-- puts them in an incident (incidents.sql). An auth or quota failure also stops the task's run.
create or replace function mend._seek_help(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
begin
    perform mend._hold_runs(q, ids);
    perform mend._start_recoveries(q, ids);
    perform mend._join_incidents(
        q, array(select s.task_id from mend._task s where s.task_id = any (ids) and s.state = 'waiting'));
end;
$$;

-- For tasks that will not be retried, which mend._record has provisionally written as `dead`. A recovery that matches
-- makes a task `recovering`, and undos make it `compensating` (both in compensation.sql). Those that are still `dead`
-- go on to mend._dead_letter (close.sql).
--
-- Steps are undone only after a permanent failure, a missed deadline or an operator's order. A task that ran out of
-- attempts or reached max_age may yet succeed, so it keeps its steps for a redrive to resume from.
create or replace function mend._give_up(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    has_recovery constant boolean := exists (select from mend._recovery r where r.queue_id = q.queue_id);
    t mend._task;
begin
    for t in
        select * from mend._task s
        where s.task_id = any (ids) and (has_recovery or s.checkpoints > 0 or s.child_id is not null
            or exists (select from mend._doubt d where d.task_id = s.task_id offset 0))
    loop
        perform mend._call_off_recovery(t);
        if t.stop_reason in ('exhausted', 'permanent') and t.on_recovery is null then
            continue when mend._start_recovery(q, t);
        end if;
        if t.stop_reason in ('permanent', 'deadline', 'operator') then
            perform mend._start_compensation(t);
        end if;
    end loop;

    perform mend._dead_letter(
        q, array(select s.task_id from mend._task s where s.task_id = any (ids) and s.state = 'dead'));
end;
$$;

-- What mend.fail returns, read from a task's row as it now stands.
create or replace function mend._outcome(id bigint) returns mend.outcome
language plpgsql stable as $$
begin
    return (
        select row(
            t.task_id, t.state, t.class, t.attempt, case when t.state = 'waiting' then mend._due_at(t) end,
            mend._level(t.state, t.stop_reason, t.class, t.failures, i.level)
        )::mend.outcome
        from mend._task t
        left join mend._incident i on i.incident_id = t.incident_id
        where t.task_id = id
    );
end;
$$;

-- The body of mend.report_failure: fails the open task of a key, which is created if there is none.
create or replace function mend._report_by_key(
    q mend._queue,
    scope mend._scope,
    for_key text,
    e mend._report,
    new_payload jsonb,
    new_title text,
    new_owner text
) returns mend.outcome
language plpgsql as $$
declare
    t constant mend._task := mend._lock_key(q, scope, for_key, or_create => true);
    last mend._failure;
begin
    if t.site is distinct from scope.site then
        perform mend._scope_for('worker', t.org, t.site);
    end if;
    perform mend._describe(t.task_id, new_payload, new_title, new_owner);
    e.task_id := t.task_id;

    if e.origin = 'report' then
        last := mend._unpaired_failure(t, 'capture');
    end if;
    if (last.pairing).xact is distinct from pg_current_xact_id() then
        return mend._fail_one(q, t, e);
    end if;

    -- The job table's trigger has already counted this attempt, in this transaction. The report has more detail, so the
    -- trigger's failure is reversed, with its breaker count and any incident that it opened, and the report replaces
    -- it.
    e.message := coalesce(e.message, last.message);
    e.origin := 'amendment';
    perform mend._uncount_failure(last), mend._unrecord(t, last), mend._retract_incident(t);
    return (mend._fail(q, array[e]))[1];
end;
$$;

-- Builds the mend._report that the failure path passes along. Its text is cut and masked, and never refused. `origin`
-- is null for a worker's own report, and otherwise says where the failure came from: 'capture', 'read', 'report' or
-- 'amendment' for a job table's row, 'lease' for an expired lease, 'exit' for a handler that stopped its worker,
-- 'diverged' for one that took another path than before, or one of those in mend._stops_task.
create or replace function mend._error(
    q mend._queue,
    id bigint,
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    traceback text default null,
    cost numeric default null,
    origin text default null,
    failed_at timestamptz default null,
    is_superseded boolean default null
) returns mend._report
language plpgsql as $$
declare
    frames text;
    cached mend._error_cache;
begin
    if num_nonnulls(error_type, code, retry_after, class, step, traceback, cost) > 0 then
        error_type := mend._clean(error_type, 200);
        code := mend._clean(code, 200);
        if class is not null then
            -- An org's own rules can add classes for its tasks.
            class := mend._class(
                q, (select (t.org, t.site)::mend._scope from mend._task t where t.task_id = id), class);
        end if;
        step := left(step, 200);
        cost := mend._amount(cost, 'cost');
        if retry_after is not null then
            retry_after := mend._duration(least(greatest(retry_after, '0'), '100 years'), 'retry_after');
        end if;
    end if;

    cached := mend._cached_error(message, error_type, code, http_status, traceback);
    if cached.class is null and traceback is not null then
        traceback := mend._clean(traceback, 65536);
        cached := mend._cached_error(message, error_type, code, http_status, null);
    end if;
    if cached.class is null then
        -- A message over 8 kB is about to be cut. Its stack frames are kept as the traceback, if none was given.
        if octet_length(message) > 8192 and traceback is null and strpos(mend._head(message, 8192), e'\n') > 0 then
            frames := mend._clean(message, case when octet_length(message) > 32768 then 8192 else 32768 end);
        end if;
        message := case
            when octet_length(message) > 2000 or message like '%  File "%' then mend._clean_message(message)
            when message is not null then mend._mask(message)
        end;
    end if;
    return row(
        id, message, error_type, code, http_status, retry_after, class, step, coalesce(traceback, frames), cost, origin,
        failed_at, case when cached.class is not null then row(cached.class, cached.rule)::mend._classification end,
        is_superseded, cached.fingerprint)::mend._report;
end;
$$;
