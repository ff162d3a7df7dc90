-- How each of these tasks fared with a cause. Those of an org or site that has its own rule for it are left out,
-- since advice for `q` would not reach them.
create or replace function mend._cases(q mend._queue, ids bigint[], cause text) returns mend._case[]
language plpgsql stable set enable_seqscan = off as $$
begin
    return array(
        with met as (
            select f.task_id, min(f.failed_at) as first_at, max(f.failed_at) as last_at, count(*) as failures,
                max(f.seq) as seq, (max(array[f.seq, f.attempt, f.max_attempts]))[2:] as attempts,
                count(*) filter (where f.retry_at is null) as given_up, max(f.rule) as rule
            from mend._failure f
            where f.task_id = any (ids)
                and coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status)) = cause
            group by f.task_id
        )
        select row(
            m.first_at, m.last_at, m.failures, m.attempts[1], m.attempts[2], m.given_up,
            t.state = 'succeeded' or t.failures > m.seq or (t.checkpoints > 0 and exists (
                select from mend._checkpoint c where c.task_id = t.task_id and c.saved_at > m.first_at offset 0)),
            case when t.state = 'succeeded' and t.failures = m.seq and t.on_recovery is null then t.closed_at end
        )::mend._case
        from met m join mend._task t on t.task_id = any (array[m.task_id])
        where not exists (
            select from mend._rule r
            where r.queue_id = q.queue_id and (r.fingerprint = cause or r.name = m.rule)
                and r.scope = any (mend._enclosing(t.org, t.site))
                and not mend._covers(array[r.scope], q.org, q.site)));
end;
$$;
