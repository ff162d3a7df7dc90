-- Writes rulings to their locked tasks, which then wait or are dead, and to the history.
-- A step ends with its lease. A row of a table has none, and keeps its kind as its step.
-- Returns the outcomes as they stand.
create or replace function mend._record(rulings mend._ruling[]) returns mend.outcome[]
language plpgsql as $$
declare
    outcomes mend.outcome[];
begin
    with ruled as (
        update mend._task t
        set state = r.state, verdict = r.verdict, run_at = r.retry_at, attempt = r.attempt,
            free_failures = r.free_failures, failures = t.failures + 1, class = r.class,
            failing_since = r.failing_since, stale_at = r.stale_at, token = null, probing = null,
            awaited_since = null, step = case when t.token is null then t.step end
        from unnest(rulings) r
        where t.task_id = any (array[(r.report).task_id])
        returning t.task_id, t.queue_id, t.org, t.site, t.failures, r.*
    ),
    history as (
        insert into mend._failure (
            task_id, queue_id, org, site, seq, failed_at, attempt, max_attempts, spent, class, rule, step, retry_at,
            pairing, message, error_type, code, http_status, traceback, after_success)
        select
            r.task_id, r.queue_id, r.org, r.site, r.failures, r.failed_at, r.failed_attempt, r.max_attempts, r.spent,
            r.class, r.rule, r.step, r.retry_at, r.pairing, (r.report).message, (r.report).error_type, (r.report).code,
            (r.report).http_status, (r.report).traceback, r.after_success
        from ruled r
    )
    select coalesce(array_agg(row(
        r.task_id, r.state, r.class, r.attempt, r.retry_at, mend._level(r.state, r.verdict, r.class, r.failures, null)
    )::mend.outcome), '{}')
    into outcomes
    from ruled r;
    return outcomes;
end;
$$;
