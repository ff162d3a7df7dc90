-- A provider that tells one item to wait would tell the next the same, so the whole sweep waits: for as long as it
-- said, or a minute if it has refused three times in a row without saying. The caller has locked the runs.
create or replace function mend._slow_runs(rulings mend._ruling[]) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    told record;
    r mend._run;
    wait interval;
begin
    for told in
        select t.run_id, max((u.report).retry_after) as retry_after
        from unnest(rulings) u
        join mend._task t on t.task_id = any (array[(u.report).task_id])
        where u.class = 'rate_limited' and t.run_id is not null and t.token is not null
        group by t.run_id
    loop
        -- Items that were already out when the wait began bring no news.
        update mend._run s
        set refusals = s.refusals + case when s.waits_until > moment then 0 else 1 end
        where s.run_id = told.run_id
        returning * into r;

        wait := coalesce(told.retry_after, case when r.refusals >= 3 then interval '1 minute' end);
        -- One mistaken header must not stop a sweep for long.
        update mend._run s
        set waits_until = greatest(s.waits_until, moment + least(greatest(wait, '1 s'), '1 hour')),
            stop_reason = case
                when s.status <> 'running' or s.stop_reason in ('auth', 'quota') then s.stop_reason else 'rate_limited'
            end
        where s.run_id = told.run_id and wait is not null;
    end loop;
end;
$$;
