-- Decides what one failure means for its task: its class, whether it costs an attempt, and when to retry or why not.
create or replace function mend._judge(q mend._queue, t mend._task, e mend._report) returns mend._ruling
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    rule constant text := mend._classify(q, e, t.org, t.site);
    class constant text := split_part(rule, ' ', 1);
    step constant text := coalesce(e.step, t.begun_step);
    p constant mend.policy := mend._policy_for(q, step, class, t.org, t.site);
    failing_since constant timestamptz := coalesce(t.failing_since, moment);
    attempt integer := t.attempt;
    free_failures integer := t.free_failures;
    nth integer;
    state text;
    verdict text;
    stale_at timestamptz;
    retry_at timestamptz;
begin
    if e.origin in ('deadline', 'operator', 'backfill') then
        verdict := replace(e.origin, 'backfill', 'stale');
    elsif t.state not in ('waiting', 'running') then
        -- pg_mend has stopped retrying it, so the failure only joins the history.
        state := t.state;
        verdict := t.verdict;
    else
        if t.probing is not null and class <> 'permanent' and mend._is_circuit_open(t.probing) then
            nth := greatest(attempt, 1);
            free_failures := free_failures + (p.max_age is null)::integer;
        elsif p.spends_attempt then
            attempt := attempt + 1;
            nth := attempt;
        else
            free_failures := least(free_failures, 1000000) + 1;
            nth := free_failures;
        end if;

        stale_at := case
            when q.has_pauses then mend._stale_at(q, t, failing_since, p)
            else failing_since + p.max_age
        end;
        verdict := case
            when t.deadline_at <= moment then 'deadline'
            when attempt > t.attempt and attempt >= p.max_attempts
                then case when class = 'permanent' then 'permanent' else 'exhausted' end
            when stale_at <= moment then 'stale'
            -- With no max_age, failures that spend nothing would otherwise go on for ever, unseen.
            when class in ('auth', 'quota') or (p.max_age is null and free_failures >= p.max_attempts) then 'held'
        end;

        if verdict is null or verdict = 'held' then
            state := 'waiting';
            -- A sweep may find a crash hours later, so that cooldown runs from the last sign of life.
            retry_at := case when e.origin = 'lease' and q.door = 'sweep' then t.run_at - t.lease else moment end
                + greatest(mend._wait(p, nth) * (1 - p.jitter::float8 * random()), e.retry_after);
        else
            stale_at := null;
        end if;
    end if;

    return row(
        t.task_id, t.queue_id, t.org, t.site, coalesce(state, 'dead'), verdict,
        attempt, free_failures, failing_since, stale_at,
        case
            when e.origin in ('capture', 'report')
                then concat_ws(' ', e.origin, pg_current_xact_id(), t.state, t.probing)
        end,
        t.failures + 1, moment, least(t.attempt, 2147483646) + 1, p.max_attempts, attempt > t.attempt,
        class, nullif(substr(rule, length(class) + 2), ''), step, retry_at,
        e.message, e.error_type, e.code, e.http_status, e.traceback
    )::mend._ruling;
end;
$$;
