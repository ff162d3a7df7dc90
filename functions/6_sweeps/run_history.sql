-- Records, as runs start and end, what shows later that a sweep is in trouble: how regularly it runs, and that a run's
-- items all failed. 7_operate/stalled_sweeps.sql reads both, and so depends neither on how long runs and failures are
-- kept nor on how many there are. For `offset 0` and the like, see "Planner idioms" in docs/CONTRIBUTING.md.

-- Counts the start of a run in mend._run_history. If another start has locked the row, it adds one and does not wait.
create or replace function mend._note_run_start(queue bigint, scope mend._scope) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    previous constant timestamptz := (
        select max(h.last_at) from mend._run_history h
        where h.queue_id = queue and coalesce(h.org, '') = coalesce(scope.org, ''));
    gap constant interval := greatest(now - previous, '0');
    new_days constant integer := case when previous >= date_bin('24 hours', now, 'epoch') then 0 else 1 end;
begin
    update mend._run_history h
    set last_at = greatest(h.last_at, now), longest_gap = greatest(h.longest_gap, gap), runs = h.runs + 1,
        days = h.days + new_days
    where h.history_id = (
        select x.history_id from mend._run_history x
        where x.queue_id = queue and coalesce(x.org, '') = coalesce(scope.org, '')
            and x.site is not distinct from scope.site
        limit 1
        for update skip locked);
    if not found then
        insert into mend._run_history (queue_id, org, site, first_at, last_at, longest_gap, runs, days)
        values (queue, scope.org, scope.site, now, now, gap, 1, new_days);
    end if;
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
                f.message, f.error_type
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
