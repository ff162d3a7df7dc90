-- Records, as runs start and end, what shows later that a sweep is in trouble: how regularly it runs, and that a run's
-- items all failed. 7_operate/stalled_sweeps.sql reads both, and so depends neither on how long runs and failures are
-- kept nor on how many there are. For `offset 0` and the like, see "Planner idioms" in docs/CONTRIBUTING.md.

-- Counts the start of a run in mend._run_history. If another start has locked the row, it adds one and does not wait.
create or replace function mend._note_run_start(queue bigint, scope mend._scope) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    history constant record := mend._run_schedule(array(
        select h from mend._run_history h where h.queue_id = queue and coalesce(h.org, '') = coalesce(scope.org, '')));
    gap constant interval := greatest(now - history.last_at, '0');
    is_break constant boolean := history.by_longest is not null and gap >= least(history.by_longest, history.by_usual);
    new_days constant integer := case when history.last_at >= date_bin('24 hours', now, 'epoch') then 0 else 1 end;
    new_gaps constant interval[] := mend._with_gap(history.gaps, case when not is_break then gap end, new_days);
    new_breaks constant interval[] := mend._with_gap(history.breaks, case when is_break then gap end, new_days);
begin
    update mend._run_history h
    set last_at = greatest(h.last_at, now), gaps = new_gaps, breaks = new_breaks, runs = h.runs + 1,
        days = h.days + new_days
    where h.history_id = (
        select x.history_id from mend._run_history x
        where x.queue_id = queue and coalesce(x.org, '') = coalesce(scope.org, '')
            and x.site is not distinct from scope.site
        limit 1
        for update skip locked);
    if not found then
        insert into mend._run_history (queue_id, org, site, first_at, last_at, gaps, breaks, runs, days)
        values (queue, scope.org, scope.site, now, now, new_gaps, new_breaks, 1, new_days);
    end if;
end;
$$;

-- Adds a gap, or null, to a list of the longest on each of the last 30 days that had a run, newest first. Days with no
-- run are not counted, or a long break would wipe out all that is known of the schedule.
create or replace function mend._with_gap(by_day interval[], gap interval, new_days integer) returns interval[]
language sql immutable as $$
    select case when new_days = 0 then greatest(by_day[1], gap) || by_day[2:30] else gap || by_day[1:29] end;
$$;

-- Adds up the rows of one org's history, and gives the two limits on how long its next run may take to come. Once a
-- sweep has run for over a week, its longest gap includes a weekend, and three such gaps are too long. A gap that
-- passed a limit was a break, and is not the longest gap unless three days have had one as long, which shows that the
-- schedule has changed. The usual gap sets a second limit, of at least eight days, for a sweep that is new or that
-- runs seldom.
create or replace function mend._run_schedule(
    history mend._run_history[], out last_at timestamptz, out runs bigint, out days bigint, out gaps interval[],
    out breaks interval[], out longest_gap interval, out by_longest interval, out by_usual interval
)
language plpgsql immutable as $$
declare
    span interval;
    usual_gap interval;
begin
    select max(h.last_at), max(h.last_at) - min(h.first_at), sum(h.runs)::bigint, sum(h.days)::bigint
    into last_at, span, runs, days
    from unnest(history) h;
    select h.gaps, h.breaks into gaps, breaks from unnest(history) h order by h.last_at desc limit 1;

    longest_gap := greatest(
        (select max(g) from unnest(gaps) g),
        (select b from unnest(breaks) b order by b desc nulls last offset 2 limit 1));
    usual_gap := span / greatest(days - 1, 1);
    by_longest := case when span > '168 hours' then greatest(3 * longest_gap, '15 minutes') end;
    by_usual := greatest(least(3 * usual_gap, '672 hours'), 1.25 * usual_gap, '192 hours');
end;
$$;

-- Marks a run that has ended as in trouble if it had no success, and at least three of its items failed for causes that
-- no incident or breaker pages for. It takes the place of earlier runs in trouble, and a success ends their trouble.
create or replace function mend._note_run_end(run bigint) returns void
language plpgsql as $$
declare
    r constant mend._run := (select s from mend._run s where s.run_id = run);
    words text;
begin
    if r.succeeded = 0 and r.failed >= 3 and r.stop_reason is distinct from 'breaker' then
        with failures as materialized (
            select mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as fingerprint,
                f.message, f.error_type, f.step
            from (
                select * from mend._task s
                where s.queue_id = r.queue_id and s.closed_at is null and s.run_id = run and s.failures > 0
                    and s.incident_id is null
                -- This many are enough to find the commonest error.
                limit 200
            ) t
            cross join lateral (
                select * from mend._failure s where s.task_id = t.task_id and s.seq = t.failures offset 0
            ) f
            where f.failed_at >= r.started_at
        ),
        causes as (
            select count(*) as items, min(mend._headline(f.message, f.error_type)) as error
            from failures f
            where not exists (
                select from mend._incident i
                where i.queue_id = r.queue_id and i.closed_at is null and i.fingerprint = f.fingerprint
                    and i.org is not distinct from r.org)
                -- A run can fail in a slow start and then run out of rows, so that no breaker stops it.
                and not exists (
                    select from mend._breaker_binding g
                    join mend._circuit c on c.breaker_id = g.breaker_id
                    where g.queue_id = r.queue_id and c.is_announced and mend._covers(array[g.scope], r.org, r.site)
                        and mend._covers(array[mend._scope_key(c.org, c.site)], r.org, r.site)
                        and (coalesce(c.step, g.step) is null
                            or coalesce(c.step, g.step) in (f.step, mend._step_base_name(f.step))))
            group by f.fingerprint
        )
        select concat('Every item of a run failed', ': ' || (array_agg(c.error order by c.items desc, c.error))[1])
        into words
        from causes c
        having sum(c.items) >= 3;
    end if;

    if r.succeeded > 0 or words is not null then
        update mend._run s
        set trouble = case when s.run_id = run then words end
        where s.run_id = any (array(
            select x.run_id from mend._run x
            where x.queue_id = r.queue_id and x.trouble is not null
                and (x.org, x.site) is not distinct from (r.org, r.site)
            for no key update skip locked
        ) || case when words is not null then array[run] end);
    end if;
end;
$$;
