-- Decides what one failure means for its task: its class, whether it costs an attempt, and when to retry or why not.
create or replace function mend._judge(q mend._queue, t mend._task, e mend._report, shared_after text[] default null)
returns mend._ruling
language plpgsql as $$
declare
    matched constant text := mend._classify(q, e, t.org, t.site);
    class constant text := split_part(matched, ' ', 1);
    rule constant text := nullif(substr(matched, length(class) + 2), '');
    moment constant timestamptz := mend.now();
    stale_at constant timestamptz := coalesce(t.failing_since, moment) + (q.policy).max_age;
    guess record;
    r mend._ruling;
    p mend.policy;
    nth integer;
    is_counted boolean;
    patience integer := 1;
begin
    -- The everyday failure spends an attempt, and is retried after a wait that the queue's row has ready.
    if t.attempt < cardinality(q.waits) and class <> all ('{permanent,rate_limited,auth,quota}')
        and num_nonnulls(e.origin, e.retry_after, e.step, t.step, t.probing, t.deadline_at) + t.free_failures = 0
        and t.run_at is not null and (stale_at <= moment) is not true
    then
        return row(
            e, moment, t.attempt + 1, (q.policy).max_attempts, true, class, rule, null, null, 'waiting', null,
            moment + q.waits[t.attempt + 1] * (1 - (q.policy).jitter::float8 * random()),
            t.attempt + 1, 0, coalesce(t.failing_since, moment), stale_at, null, null)::mend._ruling;
    end if;

    r.report := e;
    r.failed_at := least(e.failed_at, moment);
    r.class := class;
    r.rule := rule;
    r.failing_since := coalesce(t.failing_since, r.failed_at);
    -- These two hold up other tasks, so what only the built-in rules say of them is a guess, to be weighed.
    if r.class = any ('{auth,quota}') then
        if e.class is null and (not q.has_rules or mend._users_rule(q, e, t.org, t.site) is null) then
            -- Nobody is told when to come back with the same bad credentials.
            if e.retry_after is not null and r.class = 'auth' and (r.rule like 'HTTP 403%' or e.http_status = 403) then
                r.class := 'rate_limited';
                r.rule := 'HTTP 403 with Retry-After';
            else
                guess := mend._weigh_guess(q, t, r.failing_since, shared_after);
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
    if mend._is_verdict(e.origin) then
        r.state := 'dead';
        r.verdict := replace(e.origin, 'backfill', 'stale');
        return r;
    elsif t.run_at is null then
        -- pg_mend has stopped retrying it, so the failure only joins the history.
        r.state := t.state;
        r.verdict := t.verdict;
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
    r.verdict := case
        when t.deadline_at <= moment then 'deadline'
        when r.spent and r.attempt >= p.max_attempts
            then case when r.class = 'permanent' then 'permanent' else 'exhausted' end
        when r.stale_at <= moment then 'stale'
        -- So long a wait is more likely a Unix time, taken for seconds.
        when e.retry_after > '720 hours' and coalesce(r.stale_at > moment + interval '168 hours', true) then 'held'
        -- With no max_age, failures that spend nothing would otherwise go on for ever, unseen.
        when r.class in ('auth', 'quota') and r.is_own is null or (
            coalesce(is_counted, p.max_age is null) and r.free_failures / patience >= p.max_attempts) then 'held'
    end;
    if r.verdict <> 'held' then
        r.state := 'dead';
        r.stale_at := null;
        return r;
    end if;

    r.state := 'waiting';
    if t.run_id is not null and r.class = 'rate_limited' then
        p := mend._when_told_to_wait(t, p, e.retry_after);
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
