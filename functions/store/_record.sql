-- Writes rulings to their tasks and to the history, and returns the outcomes as they stand.
create or replace function mend._record(rulings mend._ruling[]) returns mend.outcome[]
language plpgsql as $$
declare
    r mend._ruling;
    outcomes mend.outcome[];
begin
    insert into mend._failure (
        task_id, queue_id, org, site, seq, failed_at, attempt, max_attempts, spent, class, rule, step, retry_at,
        message, error_type, code, http_status, traceback)
    select
        u.task_id, u.queue_id, u.org, u.site, u.seq, u.failed_at, u.failed_attempt, u.max_attempts, u.spent, u.class,
        u.rule, u.step, u.retry_at, u.message, u.error_type, u.code, u.http_status, u.traceback
    from unnest(rulings) u;

    update mend._task t
    set state = u.state, verdict = u.verdict, attempt = u.attempt, free_failures = u.free_failures, failures = u.seq,
        class = u.class, run_at = coalesce(u.retry_at, t.run_at), failing_since = u.failing_since,
        stale_at = u.stale_at, unpaired = u.unpaired, token = null, probing = null
    from unnest(rulings) u
    where t.task_id = any (array[u.task_id]);

    foreach r in array rulings loop
        outcomes := outcomes || row(
            r.task_id, r.state, r.class, r.attempt, r.retry_at, mend._level(r.state, r.verdict, r.class, r.seq, null)
        )::mend.outcome;
    end loop;
    return outcomes;
end;
$$;
