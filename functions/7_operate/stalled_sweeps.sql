-- The stalls of a sweep, whose work moves only while some script runs it. `_stalls` in stalls.sql is the entry.

-- A sweep's rows wait for its next run, which may be days away, so a backlog is no stall. A sweep has stalled when a
-- run has failed altogether, when its runs come to nothing, or when runs have stopped coming or never came. The causes
-- `failed_run` and `missing_run` do not wait for `stalled_after`, and so take no notice of `before`.
create or replace function mend._stalled_sweep(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stall_report
language plpgsql as $$
begin
    return query
    select distinct on (s.org, s.cause) s.*
    from (
        select * from mend._failed_runs(q, scopes)
        union all
        select * from mend._fruitless_runs(q, scopes, before)
        union all
        select * from mend._missing_runs(q, scopes, before)
    ) s
    order by s.org, s.cause, s.since;
end;
$$;

-- The runs that mend._note_run_end found in trouble, for as long as any item that failed then or since is open.
create or replace function mend._failed_runs(q mend._queue, scopes text[]) returns setof mend._stall_report
language plpgsql stable as $$
begin
    return query
    select r.org, 'failed_run', r.finished_at, t.task_id, r.trouble
    from mend._run r
    cross join lateral (
        select s.task_id from mend._task s
        where s.queue_id = q.queue_id and s.closed_at is null and s.run_id >= r.run_id and s.failures > 0
            and (s.org, s.site) is not distinct from (r.org, r.site)
        limit 1
    ) t
    where r.queue_id = q.queue_id and r.trouble is not null and mend._covers(scopes, r.org, r.site)
        and not mend._is_paused(q, r.org, r.site);
end;
$$;

-- The orgs whose runs a spending cap holds, or whose runs have come to nothing for three days.
create or replace function mend._fruitless_runs(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stall_report
language plpgsql as $$
declare
    org_runs record;
    last_run mend._run;
begin
    for org_runs in
        select r.org, max(r.run_id) as run_id, max(r.started_at) as last_at,
            coalesce(max(r.active_at) filter (where r.succeeded + r.failed > 0), min(r.started_at)) as worked_at
        from (select * from mend._run s where s.queue_id = q.queue_id order by s.finished_at desc limit 10000) r
        where mend._covers(scopes, r.org, r.site) and not mend._is_paused(q, r.org, r.site)
        group by r.org
    loop
        continue when org_runs.worked_at > before;
        select * into last_run from mend._run r where r.run_id = org_runs.run_id;
        last_run.budget := null;

        if last_run.skipped_budget > 0 and last_run.stop_reason = 'budget' and mend._affordable(last_run) = 0
            -- A daily budget is meant to be used up, and is whole again at midnight.
            and not exists (
                select from mend._budget b
                where b.queue_id = q.queue_id and b.scope = any (mend._enclosing(last_run.org, last_run.site))
                    and b.calendar_period <= '1 day' and org_runs.worked_at >= mend._period_start(b, mend.now()))
        then
            return next (org_runs.org, 'sweep'::text, org_runs.worked_at, null::bigint,
                'Its spending cap is reached, and rows are waiting'::text)::mend._stall_report;
        elsif org_runs.last_at - org_runs.worked_at >= '72 hours' and (
            last_run.stop_reason is not null or mend._has_old_due_items(q, org_runs.org) or 'abandoned' = (
                select r.status from mend._run r
                where r.queue_id = q.queue_id and r.org is not distinct from org_runs.org
                    and r.finished_at > org_runs.worked_at
                order by r.finished_at desc limit 1))
        then
            return next (org_runs.org, 'sweep'::text, org_runs.worked_at, null::bigint,
                concat('Its runs end with nothing done', ' (' || last_run.stop_reason || ')'))::mend._stall_report;
        end if;
    end loop;
end;
$$;

-- The orgs whose runs have stopped coming, by the limits of mend._run_schedule, or the sweep itself if none ever came.
create or replace function mend._missing_runs(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stall_report
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    history record;
    last_run mend._run;
    seen_at timestamptz;
begin
    return query
    select q.org, 'sweep', q.source_set_at, null::bigint, 'No run has started'
    where q.source_set_at <= least(before, now - interval '192 hours')
        and not exists (select from mend._run_history h where h.queue_id = q.queue_id)
        and not exists (select from mend._run r where r.queue_id = q.queue_id)
        and mend._covers(scopes, q.org, q.site) and not mend._is_paused(q, q.org, q.site);

    for history in
        select h.org, l.*
        from (
            select s.org, array_agg(s) as parts
            from mend._run_history s
            where s.queue_id = q.queue_id and mend._covers(scopes, s.org, s.site)
                and not mend._is_paused(q, s.org, s.site)
            group by s.org
        ) h
        cross join mend._run_schedule(h.parts) l
        where l.last_at + least(l.by_longest, l.by_usual) <= now
    loop
        select * into last_run from mend._run r
        where r.run_id in (
            select s.run_id from mend._run s where s.queue_id = q.queue_id and s.finished_at is null
            union all
            select s.run_id from mend._run s where s.queue_id = q.queue_id and s.finished_at >= history.last_at
        ) and r.org is not distinct from history.org
        order by r.active_at desc limit 1;
        -- A long run is not a missing one, and time spent paused does not count.
        seen_at := greatest(history.last_at, last_run.active_at, (
            select max(p.resumed_at) from mend._pause p
            where p.queue_id = q.queue_id and p.scope = any (mend._enclosing(history.org, q.site))));
        continue when seen_at + least(history.by_longest, history.by_usual) > now;
        -- A few runs that left no work behind were a one-off job.
        continue when history.days < 3 and history.runs < 10 and last_run.stop_reason is null
            and not mend._has_old_due_items(q, history.org);

        if history.by_longest <= history.by_usual then
            return next (history.org, 'missing_run'::text, seen_at, null::bigint, format(
                'No run has started, though the longest gap between its runs was %s',
                mend._in_words(history.longest_gap)))::mend._stall_report;
        else
            return next (history.org, 'sweep'::text, seen_at, null::bigint,
                'No run has started'::text)::mend._stall_report;
        end if;
    end loop;
end;
$$;

-- Whether a sweep has a retry due, in this org or with null in any, for a task that is over three days old.
create or replace function mend._has_old_due_items(q mend._queue, for_org text) returns boolean
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    return exists (
        select from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
            and t.created_at <= now - interval '72 hours' and (for_org is null or t.org = for_org));
end;
$$;
