-- A sweep's rows wait for its next run, which may be days away. So a sweep has stalled only when a spending cap holds
-- it, when its runs come to nothing for three days, or when runs have stopped coming or never came.
create or replace function mend._stalled_sweep(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stalled
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    lane record;
    last_run mend._run;
    usual_gap interval;
    has_due_tasks boolean;
begin
    return query
    select q.org, 'sweep', q.door_opened_at, null::bigint, 'No run has started'
    where q.door_opened_at <= least(before, moment - interval '192 hours')
        and not exists (select from mend._run r where r.queue_id = q.queue_id)
        and mend._covers(scopes, q.org, q.site) and not mend._is_paused(q, q.org, q.site);

    for lane in
        select r.org, max(r.run_id) as run_id, max(r.started_at) as last_at,
            coalesce(max(r.active_at) filter (where r.succeeded + r.failed > 0), min(r.started_at)) as worked_at,
            count(distinct date_bin('24 hours', r.started_at, moment)) as days, min(r.started_at) as first_at,
            count(*) as runs
        from (select * from mend._run s where s.queue_id = q.queue_id order by s.finished_at desc limit 10000) r
        where mend._covers(scopes, r.org, r.site) and not mend._is_paused(q, r.org, r.site)
        group by r.org
    loop
        continue when lane.worked_at > before;
        select * into last_run from mend._run r where r.run_id = lane.run_id;
        last_run.budget := null;
        usual_gap := (lane.last_at - lane.first_at) / greatest(lane.days - 1, 1);
        has_due_tasks := exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= moment
                and t.created_at <= moment - interval '72 hours' and (lane.org is null or t.org = lane.org));

        if last_run.stop_reason = 'budget' and mend._affordable(last_run) = 0 then
            return next (lane.org, 'sweep'::text, lane.worked_at, null::bigint,
                'Its spending cap is reached, and rows are waiting'::text)::mend._stalled;
        elsif lane.last_at - lane.worked_at >= '72 hours' and (
            last_run.stop_reason is not null or has_due_tasks or 'abandoned' = (
                select r.status from mend._run r
                where r.queue_id = q.queue_id and r.org is not distinct from lane.org and r.finished_at > lane.worked_at
                order by r.finished_at desc limit 1))
        then
            return next (lane.org, 'sweep'::text, lane.worked_at, null::bigint,
                concat('Its runs end with nothing done', ' (' || last_run.stop_reason || ')'))::mend._stalled;
        -- A few runs that left nothing behind were a job done once.
        elsif lane.last_at + greatest(least(3 * usual_gap, '672 hours'), 1.25 * usual_gap, '192 hours') <= moment
            and (lane.days >= 3 or lane.runs >= 10 or last_run.stop_reason is not null or has_due_tasks)
        then
            return next (lane.org, 'sweep'::text, lane.last_at, null::bigint,
                'No run has started'::text)::mend._stalled;
        end if;
    end loop;
end;
$$;
