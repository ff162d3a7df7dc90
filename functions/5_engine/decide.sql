-- Decides what one failure means for its task: its class, whether it costs an attempt, and when to retry or why not.
create or replace function mend._decide(q mend._queue, t mend._task, e mend._report, shared_after text[] default null)
returns mend._decision
language plpgsql as $$
declare
    c constant mend._classification := mend._classify(q, e, t.org, t.site);
    now constant timestamptz := mend.now();
    stale_at constant timestamptz := coalesce(t.failing_since, now) + (q.policy).max_age;
    guess record;
    r mend._decision;
    p mend.policy;
    nth integer;
    is_counted boolean;
    patience integer := 1;
begin
    -- The everyday failure spends an attempt, and is retried after a wait that the queue's row has ready.
    if t.attempt < cardinality(q.waits) and c.class <> all ('{permanent,rate_limited,auth,quota}')
        and num_nonnulls(e.origin, e.retry_after, e.step, t.step, t.probing, t.deadline_at) + t.free_failures = 0
        and t.run_at is not null and (stale_at <= now) is not true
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
    -- These two hold up other tasks, so what only the built-in rules say of them is a guess, to be weighed.
    if r.class = any ('{auth,quota}') then
        if e.class is null and (not q.has_rules or mend._users_rule(q, e, t.org, t.site) is null) then
            -- Nobody is told when to come back with the same bad credentials.
            if e.retry_after is not null and r.class = 'auth' and (r.rule like 'HTTP 403%' or e.http_status = 403) then
                r.class := 'rate_limited';
                r.rule := 'HTTP 403 with Retry-After';
            else
                guess := mend._attribute_fault(q, t, r.failing_since, shared_after);
                r.is_own := nullif(guess.is_own, false);
                r.after_success := guess.after_success;
            end if;
        end if;
    end if;

    r.step := coalesce(e.step, case when t.step is not null then coalesce(t.begun_step, t.step) end);
    p := mend._policy_for(q, r.step, r.class, t.org, t.site);
    r.max_attempts := p.max_attempts;
    r.failed_attempt := least(t.attempt, 2147483646) + 1;
    r.attempt := t.attempt;
    r.free_failures := t.free_failures;
    r.spent := false;

    if e.origin in ('capture', 'report') then
        r.pairing := row(e.origin, pg_current_xact_id(), t.state, t.probing)::mend._pairing;
    end if;
    if mend._is_stop_reason(e.origin) then
        r.state := 'dead';
        r.stop_reason := replace(e.origin, 'backfill', 'stale');
        return r;
    elsif t.run_at is null then
        -- pg_mend has stopped retrying it, so the failure only joins the history.
        r.state := t.state;
        r.stop_reason := t.stop_reason;
        return r;
    end if;

    if t.probing is not null and r.is_own is null and mend._is_excused(t.probing, r.class) then
        nth := greatest(t.attempt, 1);
        -- If it never ends, a person must hear of it: with no max_age, or when it may be a bug.
        is_counted := p.max_age is null or r.class = 'unknown';
        r.free_failures := t.free_failures + is_counted::integer;
        -- While most calls fail, a few failures in a row are only bad luck.
        patience := case when r.class = 'unknown' then 1 else 4 end;
        -- A sweep's cooldown is for rows that are at fault.
        if t.run_id is not null then
            p.max_delay := least(p.max_delay, '2 minutes');
        end if;
    elsif p.spends_attempt or r.is_own then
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
        -- So long a wait is more likely a Unix time, taken for seconds.
        when e.retry_after > '720 hours' and coalesce(r.stale_at > now + interval '168 hours', true) then 'needs_help'
        -- With no max_age, failures that spend nothing would otherwise go on for ever, unseen.
        when r.class in ('auth', 'quota') and r.is_own is null or (
            coalesce(is_counted, p.max_age is null) and r.free_failures / patience >= p.max_attempts) then 'needs_help'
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
    -- A run may find a crash hours later, so that cooldown runs from the last sign of life.
    r.retry_at := case when e.origin = 'lease' and t.run_id is not null then t.run_at - t.lease else r.failed_at end
        + mend._wait(p, nth) * (1 - p.jitter::float8 * random());
    -- Those who are all told to come back at one time are spread out after it.
    if e.retry_after is not null then
        r.retry_at := greatest(r.retry_at, r.failed_at + e.retry_after * (1 + p.jitter::float8 * random()));
    end if;
    return r;
end;
$$;

-- Whether a failure that reads as `auth` or `quota` is the task's own, and not one that its neighbours share.
-- It is shared when no neighbour has succeeded of late, or when mend._shared_faults has found it so since the last
-- success: for an earlier failure, whose `after_success` then says so, or for this batch, in `shared_after`.
--
-- Only a task's first such failure is evidence, and is stored with `after_success`. Otherwise a few bad rows, retried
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

-- Names the latest success among a task's neighbours, or is null if there was none of late. The name only has to
-- change with each success. Neighbours are the tasks of its run, or else those of its queue and org.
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
        -- Work that never failed has no task in a followed table, but a breaker hears of it.
        (
            select ' call ' || max(s.success_tick)
            from mend._breaker_binding g join mend._call_count s on s.counter_id = any (array[g.breaker_id])
            where q.has_breakers and g.queue_id = q.queue_id and s.successes > 0 and s.bucket >= since
                and split_part(split_part(s.partition_key, chr(30), 1), chr(31), 1) = coalesce(t.org, '')
        )), '');
end;
$$;

-- Whether a failure from this origin is not an attempt's, but pg_mend's own reason to stop a task.
create or replace function mend._is_stop_reason(origin text) returns boolean
language sql immutable as $$
    select coalesce(origin = any ('{deadline,operator,backfill,observed,unstorable,in_doubt}'), false);
$$;

-- The successes after which `auth` and `quota` are shared faults, once these rulings are counted: five tasks have
-- failed since, and they are at least one to twenty of the tasks that ran beside them. A batch reports its failures
-- together, so five in a row say little by themselves.
create or replace function mend._shared_faults(q mend._queue, decisions mend._decision[]) returns text[]
language plpgsql stable as $$
declare
    guess record;
    failed bigint;
    shared_after text[];
begin
    for guess in
        select r.after_success, count(*) as tasks, min((r.report).task_id) as task_id
        from unnest(decisions) r where r.is_own and r.after_success is not null group by 1
    loop
        failed := guess.tasks + (select count(*) from mend._failure f where f.after_success = guess.after_success);
        continue when failed < 5;
        if failed * 20 >= mend._count_concurrent_tasks(q, guess.task_id) - guess.tasks then
            shared_after := shared_after || guess.after_success;
        end if;
    end loop;
    return shared_after;
end;
$$;

-- How many tasks ran beside one, itself included: its neighbours that have succeeded since it was claimed, and those
-- of its claim that are still out. Work with no lease is taken to have begun a minute ago.
create or replace function mend._count_concurrent_tasks(q mend._queue, id bigint) returns bigint
language plpgsql stable as $$
declare
    t constant mend._task := (select s from mend._task s where s.task_id = id);
    since constant timestamptz :=
        case when t.token is null then mend.now() - interval '1 minute' else t.run_at - t.lease end;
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
            select sum(s.successes)::bigint
            from mend._breaker b join mend._call_count s on s.counter_id = any (array[b.breaker_id])
            where t.token is null and s.bucket >= mend._bucket(b.sample_window, since)
                and b.breaker_id = any (array(select g.breaker_id from mend._breaker_binding g where g.queue_id = q.queue_id))
                and split_part(split_part(s.partition_key, chr(30), 1), chr(31), 1) = coalesce(t.org, '')
        ));
end;
$$;
