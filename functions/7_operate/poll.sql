-- The poller, which does all the work that comes due with time and that no caller is waiting for. A poll is a list of
-- phases: the maintenance jobs, which touch only pg_mend's own tables, and three for each watched or attached table.
-- `poll` adds up the report, `_poll` puts the phases in order, and `_run_phases` runs them in batches so that no phase
-- starves another. Time here is the server's clock and not `mend.now()`, since what it bounds is how long locks are
-- held.

-- Runs with the caller's rights and search path, since it writes to their tables. The lock timeout is below the default
-- deadlock_timeout, so in a deadlock the poller gives way and the application does not.
create or replace function mend.poll(
    max_tasks integer default null, dry_run boolean default false, time_limit interval default '5 seconds'
)
returns table (action text, tasks bigint)
language plpgsql set lock_timeout = '250ms' set jit = off as $$
declare
    span constant interval := mend._duration(coalesce(time_limit, '5 seconds'), 'time_limit');
    actions text[];
    counts bigint[];
begin
    perform mend._require(max_tasks >= 0, 'max_tasks', max_tasks, 'at least 0');

    -- A dry run is a real one rolled back, so it cannot disagree with what a poll does.
    begin
        select array_agg(p.action order by p.action), array_agg(p.tasks order by p.action) into actions, counts
        from (
            select s.action, sum(s.tasks)::bigint as tasks from mend._poll(max_tasks, span) s group by s.action
        ) p
        -- An action with a colon in it reports a problem, such as `skipped` or `no_poller`, and may count no task.
        where p.tasks > 0 or p.action like '%:%';
        if dry_run then
            raise sqlstate 'MN000';
        end if;
    exception when sqlstate 'MN000' then
        null;
    end;
    return query select * from unnest(actions, counts);
end;
$$;

comment on function mend.poll is
'Does whatever is due: requeues rows, expires leases, deadlines and `max_age`, escalates, releases '
'redrives and prunes. It does a batch of each in rotation until nothing is left, or `time_limit` or most of a '
'`statement_timeout` has passed; then it reports `unfinished`, and can be called again at once. `max_tasks` caps each '
'action. Returns what it did, and names any table that has '
'drifted or role that has due work and no poller. Safe to run twice at once. `dry_run` does the same and '
'rolls it back. Role: worker.';

-- Runs the phases of one poll in four stages. A lock lasts until the poll ends, so those that may take long come before
-- those that lock what the application may need:
--
--   1. The reads of tables, which lock no task and no row of the user's.
--   2. The phases that were slow the last time, until one of them has done something, and so holds locks.
--   3. The maintenance jobs, and the ingesting of what the reads found.
--   4. The requeuing of due rows.
--
-- Within a stage, those that have waited for the most polls go first, and those that failed go last.
create or replace function mend._poll(max_rows integer, time_limit interval) returns table (action text, tasks bigint)
language plpgsql as $$
declare
    ends_at timestamptz := mend._stop_at(time_limit);
    span constant interval := ends_at - clock_timestamp();
    -- As many rows as can surely be requeued in the time. The costlier phases start with a tenth of that.
    batch constant integer := least(10000, greatest(100, ceil(2000 * extract(epoch from span))))::integer;
    remembered constant jsonb := mend._remembered_phases();
    phases mend._poll_phase[];
    poll mend._poll_progress := row('{}', '{}', '{}', 0, false)::mend._poll_progress;
    is_overdue boolean;
begin
    perform set_config('mend.subtransactions', '0', true);

    -- Tables are left alone under SET ROLE or inside a definer function, where current_user is not the login: their
    -- triggers must not run with those rights. Every table's read state is locked before any table is read, because a
    -- foreign server is read at one snapshot for the whole transaction.
    phases := array(
        select p from (
            select j.name, null, batch / 10, null, j.place
            from unnest(mend._maintenance_jobs()) with ordinality j (name, place)
            union all
            select n.name, c.queue, n.batch, case when n.name = 'read' then (t.read_state).looked_at end, c.ordinality
            from mend._check_in('poll') with ordinality c
            cross join lateral mend._lock_read_state(case when current_user = session_user then c.queue end) t
            cross join (values ('read', batch), ('ingest', greatest(100, batch / 10)), ('requeue', batch))
                n (name, batch)
            where t.queue is not null
        ) s (name, queue, batch, read_at, place)
        cross join lateral jsonb_populate_record(
            row(s.name, s.queue, s.batch, 0, 0, false, null, 0, null)::mend._poll_phase,
            coalesce(remembered -> concat_ws(' ', s.name, s.queue), '{}')) p
        order by p.waits desc, p.problem is not null and not p.is_slow, p.cut_offs desc, s.queue is not null,
            s.read_at nulls first, s.place);

    poll := mend._run_phases(
        poll, array(select p from unnest(phases) p where p.name = 'read' and not p.is_slow),
        max_rows, ends_at - span / 2, max_ids => 12);

    -- A view or a shard that has become slow to list may be as slow to look rows up in, with their tasks locked.
    phases := array(
        select case
            when p.name <> 'read' and p.queue in (
                select r.queue from unnest(poll.ran) r
                cross join mend._lock_read_state(case when r.is_slow then r.queue end) t
                where t.queue is not null and not mend._is_local(mend._relation(t.source))
            ) then jsonb_populate_record(p, '{"is_slow": true}')
            else p
        end
        from unnest(phases) p);

    -- Slow phases sit out a poll after one in which they left no time for the others. One that statement_timeout cuts
    -- off again and again is tried only every five minutes.
    select bool_or(p.is_slow and p.waits = 0) and bool_or(not p.is_slow and p.waits > 0)
    into is_overdue from unnest(phases) p;
    poll := mend._run_phases(
        poll,
        array(
            select p from unnest(phases) p
            where p.is_slow and not is_overdue and (p.cut_offs < 2 or p.cut_off_at <= mend.now() - interval '5 minutes')
        ),
        max_rows, ends_at - span / 2, max_ids => 16);

    -- However long the reads took, the rest gets half of the time, if statement_timeout allows.
    ends_at := greatest(ends_at, mend._stop_at(span / 2));
    poll := mend._run_phases(
        poll, array(select p from unnest(phases) p where p.name not in ('read', 'requeue') and not p.is_slow), max_rows,
        case when exists (select from unnest(phases) p where p.name = 'requeue')
            then ends_at - (ends_at - clock_timestamp()) / 2 else ends_at end,
        max_ids => 30);
    poll := mend._run_phases(
        poll, array(select p from unnest(phases) p where p.name = 'requeue' and not p.is_slow),
        max_rows, ends_at, max_ids => 46);

    -- Time that is left goes back to the third stage, unless requeued rows would stay locked meanwhile.
    if clock_timestamp() < ends_at
        and not exists (select from unnest(poll.counts) d where d.action = 'requeued' and d.tasks > 0)
    then
        poll := mend._run_phases(
            poll,
            array(
                select p from unnest(poll.unfinished) p
                where p.name not in ('read', 'requeue') and not p.is_slow and p.problem is null),
            max_rows, ends_at, max_ids => 46);
    end if;

    return query select * from mend._end_poll(poll, phases);
    return query
    select format('no_poller: %s', u.login), sum(u.tasks)::bigint from mend._unserved() u group by u.login;
end;
$$;

-- Runs one batch of each phase, round after round, until all are done, it is `ends_at`, or the transaction has taken
-- `max_ids` subtransaction ids. However late it is, every maintenance job and the first table get one batch.
--
-- A subtransaction keeps a batch that fails from stopping the others. To save ids, batches share one for a tenth of the
-- time, and if one of them fails, those before it run again. A phase that is slow or has failed shares with none.
create or replace function mend._run_phases(
    poll mend._poll_progress, phases mend._poll_phase[], max_rows integer, ends_at timestamptz, max_ids integer
)
returns mend._poll_progress
language plpgsql as $$
declare
    slice constant interval := greatest((ends_at - clock_timestamp()) / 10, '50 milliseconds');
    has_had_a_table boolean := false;
    kept record;
    shared_until timestamptz;
    phase mend._poll_phase;
    ran mend._poll_phase;
    allowed integer;
    began_at timestamptz;
    took interval;
    share interval;
    did mend._action_count[];
    affected bigint;
    wants text;
begin
    poll.unfinished := array(select p from unnest(poll.unfinished) p where p <> all (phases));
    while phases <> '{}' and not poll.was_cut_off loop
        select poll as progress, phases as list, has_had_a_table as had_a_table into kept;
        shared_until := clock_timestamp() + slice;
        ran := null;
        begin
            for turn in 1..64 loop
                phase := phases[1];
                exit when phases = '{}' or ran.name is not null
                    and (clock_timestamp() >= shared_until or phase.is_slow or phase.problem is not null);
                began_at := clock_timestamp();
                share := greatest(ends_at - began_at, '0') / cardinality(phases);
                phases := phases[2:];
                if (began_at >= ends_at or mend._subtransactions() >= max_ids)
                        and (phase.done > 0 or phase.queue is not null and has_had_a_table)
                    or phase.is_slow and exists (select from unnest(poll.counts) d where d.tasks > 0)
                then
                    poll.unfinished := poll.unfinished || phase;
                    continue;
                end if;
                has_had_a_table := has_had_a_table or phase.queue is not null;
                perform mend._subtransactions(1) where ran.name is null;

                -- `max_rows` caps each phase, but the requeues of all tables count as one.
                allowed := least(
                    phase.batch, max_rows - case when phase.name = 'requeue' then poll.requeued else phase.done end
                )::integer;
                did := case
                    when phase.queue is null then array(
                        select d::mend._action_count from mend._run_maintenance_job(phase.name, allowed) d)
                    else array(
                        select d::mend._action_count
                        from mend._poll_table(phase.queue, phase.name, allowed, began_at + share, phase.done = 0) d)
                end;
                took := clock_timestamp() - began_at;

                -- Besides its counts, a batch reports `more` if its phase needs another batch, or `later` if the rest
                -- of its work is for another poll.
                select
                    min(d.action) filter (where d.action in ('later', 'more')),
                    coalesce(sum(d.tasks) filter (where d.action not in ('later', 'more')), 0)::bigint,
                    poll.counts || array_agg(d) filter (where d.action not in ('later', 'more')),
                    poll.requeued + coalesce(sum(d.tasks) filter (
                        where phase.name = 'requeue' and d.action not in ('still_failed', 'failures_seen')), 0)::bigint
                into wants, affected, poll.counts, poll.requeued
                from unnest(did) d;
                perform mend._subtransactions(1) where phase.queue is null and (affected > 0 or wants is not null);

                ran := row(phase.name, phase.queue, phase.batch, phase.done + allowed, 0, case
                    -- A long batch of many rows needs only to be smaller.
                    when took > least('1 second', mend._statement_timeout() / 5)
                        then phase.name = 'read' or phase.queue is not null and affected <= 100 and wants is null
                    -- One that had nothing to do shows nothing of how long its rows take.
                    else phase.is_slow and phase.name in ('ingest', 'requeue') and affected = 0
                end, null, 0, null)::mend._poll_phase;
                poll.ran := poll.ran || ran;
                if (case when phase.name = 'requeue' then poll.requeued else ran.done end) >= max_rows then
                    null;
                elsif wants = 'later' then
                    poll.unfinished := poll.unfinished || ran;
                elsif wants = 'more' then
                    -- The next batch is as large as would fill the phase's share of the time, at the pace of this one.
                    ran.batch := least(10000, 4 * allowed, greatest(
                        100, allowed * extract(epoch from share) / greatest(extract(epoch from took), 0.001))
                    )::integer;
                    -- Saving fingerprints is costly and only speeds up reading, so it now waits for the other phases.
                    phases := array(
                        select u.p from (select unnest(phases || ran) as p) u
                        order by (u.p).name = 'fingerprinted' and (u.p).done > 0, row_number() over ());
                end if;
                exit when phase.is_slow or phase.problem is not null;
            end loop;
        exception when others or query_canceled or assert_failure then
            -- What was done before a statement_timeout is kept. Any other cancel is meant for the whole poll.
            if sqlstate = '57014' and not mend._has_timed_out() then
                raise;
            end if;
            phases := array(
                select p from unnest(kept.list) p where (p.name, p.queue) is distinct from (phase.name, phase.queue));
            has_had_a_table := kept.had_a_table;
            poll := mend._fail_phase(kept.progress, phase, allowed, sqlstate, sqlerrm);
        end;
    end loop;
    poll.unfinished := poll.unfinished || phases;
    return poll;
end;
$$;

-- Adds to a poll's progress that a batch of `size` rows raised an error. After a statement_timeout, the phase's next
-- batch is a sixteenth as large, and one that cannot be smaller is slow.
create or replace function mend._fail_phase(
    poll mend._poll_progress, phase mend._poll_phase, size integer, code text, message text
)
returns mend._poll_progress
language plpgsql as $$
begin
    phase.waits := 0;
    poll.was_cut_off := code = '57014';
    if poll.was_cut_off then
        phase.is_slow := phase.is_slow or phase.name = 'read' or size <= 1;
        phase.batch := case when phase.name = 'read' then phase.batch else greatest(1, size / 16) end;
        perform mend._divide_read(phase.queue) where phase.name = 'read';
        phase.cut_offs := phase.cut_offs + 1;
        phase.cut_off_at := mend.now();
        poll.unfinished := poll.unfinished || phase;
    else
        phase.cut_offs := 0;
    end if;
    -- Rows of other tables may be locked by now, so further lock waits must not add up to deadlock_timeout.
    perform set_config('lock_timeout', '1ms', true) where phase.name = 'requeue' and code = '55P03';

    -- A lock, a conflict, a standby or the timeout is no fault of the table's.
    phase.problem := case
        when phase.name = 'read' and code not in ('55P03', '25006', '57014') and not starts_with(code, '40')
            then mend._report_unreadable(phase.queue, code, message)
        else mend._report_skip(coalesce(phase.queue, phase.name), code, message)
    end;
    poll.counts := poll.counts || row(phase.problem, 0)::mend._action_count;
    poll.ran := poll.ran || phase;
    return poll;
end;
$$;

-- Returns a poll's counts, and saves what the next poll must know of its `phases`. A phase that was cut off is reported
-- by every poll until it has run, so that a table which can never be read in time becomes a stall.
create or replace function mend._end_poll(poll mend._poll_progress, phases mend._poll_phase[])
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    remembered jsonb;
    unfinished bigint;
begin
    with latest as (
        select distinct on (p.name, p.queue) p.*, p.ordinality <= cardinality(phases) as was_passed_over
        from unnest(phases || poll.ran) with ordinality p
        order by p.name, p.queue, p.ordinality desc
    )
    select
        jsonb_object_agg(concat_ws(' ', l.name, l.queue), jsonb_strip_nulls(jsonb_build_object(
            'waits', least(l.waits + l.was_passed_over::integer, 1000), 'is_slow', l.is_slow, 'problem', l.problem,
            'cut_offs', l.cut_offs, 'cut_off_at', l.cut_off_at, 'batch', case when l.cut_offs > 0 then l.batch end
        ))),
        poll.counts || array_agg(row(l.problem, 0)::mend._action_count)
            filter (where l.was_passed_over and l.cut_offs > 0),
        -- Slow phases take turns at being passed over, so a caller that polled until none was left would never stop.
        count(*) filter (where l.was_passed_over and not l.is_slow)
            + (select count(*) from unnest(poll.unfinished) u where u.done > 0)
    into remembered, poll.counts, unfinished
    from latest l
    where l.was_passed_over or l.is_slow or l.problem is not null;

    perform mend._note_poll(remembered, string_agg(distinct d.action, '; '))
    from unnest(poll.counts) d where d.action like '%:%';
    return query
    select * from unnest(poll.counts)
    union all
    select 'unfinished', greatest(unfinished, poll.was_cut_off::integer);
end;
$$;

-- Runs one batch of a maintenance job within the caller's scopes, and reports how many tasks, incidents or runs it
-- dealt with. The job runs for all queues at once. If that fails it runs for each queue alone, so that one broken queue
-- stops no other.
create or replace function mend._run_maintenance_job(job text, max_rows integer, only_queue bigint default null)
returns table (action text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
    counts mend._action_count[];
begin
    action := mend._word(job, 'job', mend._maintenance_jobs());
    begin
        if action = 'incidents_tended' then
            counts := array(select d::mend._action_count from mend._process_incidents(scopes, max_rows, only_queue) d);
        elsif action = 'stalls_noticed' then
            counts := array(select d::mend._action_count from mend._seek_stalls(scopes, max_rows, only_queue) d);
        end if;
        if counts is not null then
            return query select * from unnest(counts);
            return;
        end if;

        tasks := case action
            when 'fingerprinted' then mend._save_fingerprints(scopes, max_rows, only_queue)
            when 'orphans_deleted' then mend._prune_orphans()
            when 'expired' then mend._watchdog(scopes, max_rows, only_queue)
            when 'deadline_warned' then mend._warn_of_deadlines(scopes, max_rows, only_queue)
            when 'doubts_told' then mend._escalate_doubts(scopes, max_rows, only_queue)
            when 'outages_ended' then mend._process_gates(scopes, only_queue)
            when 'redriven' then mend._advance_redrives(scopes, max_rows, only_queue)
            when 'auto_redriven' then mend._auto_redrive_due(scopes, max_rows, only_queue)
            when 'runs_abandoned' then mend._abandon_runs(scopes, only_queue)
            when 'pages_reviewed' then mend._review_due_pages(scopes, max_rows, only_queue)
            when 'pruned' then mend._prune(scopes, max_rows, only_queue)
        end::bigint;
        -- These two only keep pg_mend's own records.
        if action not in ('fingerprinted', 'pages_reviewed') then
            return next;
        end if;
        if tasks >= max_rows then
            action := 'more';
            return next;
        end if;
    exception when others then
        return query select mend._report_skip(action, sqlstate, sqlerrm), 0::bigint;
        if only_queue is null and action <> 'orphans_deleted' then
            return query
            select c.* from mend._queue q, mend._run_maintenance_job(job, max_rows, q.queue_id) c
            where mend._overlaps(scopes, q.org, q.site) and c.action <> 'more';
        end if;
    end;
end;
$$;

-- The maintenance jobs, in the order in which they run. Each is named by the action that `poll` reports for it, and has
-- a branch in mend._run_maintenance_job.
create or replace function mend._maintenance_jobs() returns text[]
language sql immutable as $$
    select array[
        'fingerprinted', 'orphans_deleted', 'expired', 'deadline_warned', 'doubts_told', 'outages_ended', 'redriven',
        'auto_redriven', 'incidents_tended', 'runs_abandoned', 'pages_reviewed', 'pruned', 'stalls_noticed'
    ];
$$;

-- Warns that a phase of a poll failed, and returns the action that reports it. A serialization failure dooms the whole
-- transaction, so it is raised again.
create or replace function mend._report_skip(phase text, code text, problem text) returns text
language plpgsql immutable as $$
begin
    problem := mend._clean(problem, 1000);
    if code = '40001' then
        raise serialization_failure using message = problem;
    end if;
    raise warning 'pg_mend skipped %: %', quote_literal(phase), problem using hint = 'The next poll will try again.';
    return format('skipped: %s: %s', phase, problem);
end;
$$;

-- What this login's last poll saved of its phases.
create or replace function mend._remembered_phases() returns jsonb
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._require_scopes('worker');
    return (select p.phases from mend._poller p where p.login = session_user and p.job = 'poll');
end;
$$;

-- Saves the phases that this login's next poll must know of, and what this one had to skip. Either is null for nothing.
-- mend._stalled_poller reports skips that persist.
create or replace function mend._note_poll(remembered jsonb, skips text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._require_scopes('worker');
    update mend._poller p
    set phases = remembered, skipped = mend._clean(skips, 1000),
        skipping_since = case when skips is not null then coalesce(p.skipping_since, mend.now()) end
    where (p.login, p.job) = (
        select s.login, s.job from mend._poller s
        where s.login = session_user and s.job = 'poll'
            and (s.phases, s.skipped) is distinct from (remembered, skips)
        for update skip locked);
end;
$$;
