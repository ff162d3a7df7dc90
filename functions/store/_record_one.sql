-- mend._record for the everyday failure, one that is retried, without the cost of arrays.
create or replace function mend._record_one(t mend._task, r mend._ruling) returns void
language plpgsql as $$
declare
    e constant mend._report := r.report;
begin
    insert into mend._failure (
        task_id, queue_id, org, site, seq, failed_at, attempt, max_attempts, spent, class, rule, step, retry_at,
        pairing, message, error_type, code, http_status, traceback)
    values (
        t.task_id, t.queue_id, t.org, t.site, t.failures + 1, r.failed_at, r.failed_attempt, r.max_attempts, r.spent,
        r.class, r.rule, r.step, r.retry_at, r.pairing, e.message, e.error_type, e.code, e.http_status, e.traceback);

    update mend._task s
    set state = 'waiting', verdict = null, run_at = r.retry_at, attempt = r.attempt, free_failures = r.free_failures,
        failures = t.failures + 1, class = r.class, failing_since = r.failing_since, stale_at = r.stale_at,
        token = null, probing = null, awaited_since = null, step = case when s.token is null then s.step end
    where s.task_id = t.task_id;
end;
$$;
