-- mend._fail for one locked task. Most failures end in a retry and nothing else, which is written here
-- as mend._record would write it, without the cost of arrays.
create or replace function mend._fail_one(q mend._queue, t mend._task, e mend._report) returns mend.outcome
language plpgsql as $$
declare
    r mend._ruling;
begin
    if q.door <> 'sweep' and e.cost is null then
        r := mend._judge(q, t, e);
    end if;
    if r.retry_at is null or r.verdict is not null then
        return (mend._fail(q, array[e]))[1];
    end if;

    insert into mend._failure (
        task_id, queue_id, org, site, seq, failed_at, attempt, max_attempts, spent, class, rule, step, retry_at,
        message, error_type, code, http_status, traceback)
    values (
        r.task_id, r.queue_id, r.org, r.site, r.seq, r.failed_at, r.failed_attempt, r.max_attempts, r.spent, r.class,
        r.rule, r.step, r.retry_at, r.message, r.error_type, r.code, r.http_status, r.traceback);

    update mend._task s
    set state = r.state, verdict = null, attempt = r.attempt, free_failures = r.free_failures, failures = r.seq,
        class = r.class, run_at = r.retry_at, failing_since = r.failing_since,
        stale_at = r.stale_at, unpaired = r.unpaired, token = null, probing = null
    where s.task_id = r.task_id;

    if q.has_breakers then
        perform mend._count_call(q, r.org, r.site, r.step, r.class, t.probing);
    end if;
    return row(
        r.task_id, r.state, r.class, r.attempt, r.retry_at, mend._level(r.state, null, r.class, r.seq, null)
    )::mend.outcome;
end;
$$;
