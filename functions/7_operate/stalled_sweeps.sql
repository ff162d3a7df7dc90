-- The stalls of a sweep, whose work moves only while some script runs it. `_stalls` in stalls.sql is the entry.

-- A sweep's rows wait for its next run, which may be days away. So a sweep has stalled only when a spending cap holds
-- it, when its runs come to nothing for three days, or when runs have stopped coming or never came.
create or replace function mend._stalled_sweep(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stall_report
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    org_runs record;
    last_run mend._run;
    usual_gap interval;
    has_due_tasks boolean;
begin
    return query
    select q.org, 'sweep', q.source_set_at, null::bigint, 'No run has started'
    where q.source_set_at <= least(before, now - interval '192 hours')
        and not exists (select from mend._run r where r.queue_id = q.queue_id)
        and mend._covers(scopes, q.org, q.site) and not mend._is_paused(q, q.org, q.site);

    for org_runs in
        select r.org, max(r.run_id) as run_id, max(r.started_at) as last_at,
            coalesce(max(r.active_at) filter (where r.succeeded + r.failed > 0), min(r.started_at)) as worked_at,
            count(distinct date_bin('24 hours', r.started_at, now)) as days, min(r.started_at) as first_at,
            count(*) as runs
        from (select * from mend._run s where s.queue_id = q.queue_id order by s.finished_at desc limit 10000) r
        where mend._covers(scopes, r.org, r.site) and not mend._is_paused(q, r.org, r.site)
        group by r.org
    loop
        continue when org_runs.worked_at > before;
        select * into last_run from mend._run r where r.run_id = org_runs.run_id;
        last_run.budget := null;
        usual_gap := (org_runs.last_at - org_runs.first_at) / greatest(org_runs.days - 1, 1);
        has_due_tasks := exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
                and t.created_at <= now - interval '72 hours' and (org_runs.org is null or t.org = org_runs.org));

        if last_run.stop_reason = 'budget' and mend._affordable(last_run) = 0 then
            return next (org_runs.org, 'sweep'::text, org_runs.worked_at, null::bigint,
                'Its spending cap is reached, and rows are waiting'::text)::mend._stall_report;
        elsif org_runs.last_at - org_runs.worked_at >= '72 hours' and (
            last_run.stop_reason is not null or has_due_tasks or 'abandoned' = (
                select r.status from mend._run r
                where r.queue_id = q.queue_id and r.org is not distinct from org_runs.org
                    and r.finished_at > org_runs.worked_at
                order by r.finished_at desc limit 1))
        then
            return next (org_runs.org, 'sweep'::text, org_runs.worked_at, null::bigint,
                concat('Its runs end with nothing done', ' (' || last_run.stop_reason || ')'))::mend._stall_report;
        -- Runs have stopped coming. But a few runs that left no work behind were a one-off job, and are no stall.
        elsif org_runs.last_at + greatest(least(3 * usual_gap, '672 hours'), 1.25 * usual_gap, '192 hours') <= now
            and (org_runs.days >= 3 or org_runs.runs >= 10 or last_run.stop_reason is not null or has_due_tasks)
        then
            return next (org_runs.org, 'sweep'::text, org_runs.last_at, null::bigint,
                'No run has started'::text)::mend._stall_report;
        end if;
    end loop;
end;
$$;
