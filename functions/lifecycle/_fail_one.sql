-- mend._fail for one locked task. Most failures end in a retry and nothing else, and those need no arrays.
create or replace function mend._fail_one(q mend._queue, t mend._task, e mend._report) returns mend.outcome
language plpgsql as $$
declare
    r mend._ruling;
begin
    if num_nonnulls(t.run_id, t.begun_step, e.cost) = 0 then
        r := mend._judge(q, t, e);
    end if;
    if r.retry_at is null or r.verdict is not null or r.is_own then
        return (mend._fail(q, array[e]))[1];
    end if;

    perform mend._record_one(t, r);
    if q.has_breakers then
        perform mend._count_call(
            q, t.org, t.site, r.step, r.class, t.probing,
            retry_after => case when r.class = 'rate_limited' then e.retry_after end,
            was_suspect => t.class = 'unknown');
    end if;
    return row(t.task_id, 'waiting', r.class, r.attempt, r.retry_at, least(t.failures, 1))::mend.outcome;
end;
$$;
