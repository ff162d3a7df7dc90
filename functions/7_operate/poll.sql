-- The poller, which does all the work that comes due with time and that no caller is waiting for. A poll is a list of
-- phases: the maintenance jobs, which touch only pg_mend's own tables, then a read of each watched or attached table,
-- then the requeuing of each table's due rows. `poll` sets the time limit and adds up the report, `_poll` lists the
-- phases, and `_run_phases` runs them in batches so that no phase starves another. Time here is the server's clock and
-- not `mend.now()`, since what it bounds is how long locks are held.

-- Runs with the caller's rights and search path, since it writes to their tables. The lock timeout is below the default
-- deadlock_timeout, so in a deadlock the poller gives way and the application does not.
create or replace function mend.poll(
    max_tasks integer default null, dry_run boolean default false, time_limit interval default '5 seconds'
)
returns table (action text, tasks bigint)
language plpgsql set lock_timeout = '250ms' set jit = off as $$
declare
    -- The last batch can run over, so 40% of a statement_timeout is left for it.
    ends_at constant timestamptz := least(
        clock_timestamp() + mend._duration(coalesce(time_limit, '5 seconds'), 'time_limit'),
        statement_timestamp() + nullif(current_setting('statement_timeout')::interval, '0') * 0.6);
    actions text[];
    counts bigint[];
begin
    perform mend._require(max_tasks >= 0, 'max_tasks', max_tasks, 'at least 0');

    -- A dry run is a real one rolled back, so it cannot disagree with what a poll does.
    begin
        select array_agg(p.action order by p.action), array_agg(p.tasks order by p.action) into actions, counts
        from (
            select s.action, sum(s.tasks)::bigint as tasks from mend._poll(max_tasks, ends_at) s group by s.action
        ) p
        -- An action with a colon in it reports a problem, such as `skipped` or `no_poller`, and may count no task.
        where p.tasks > 0 or p.action like '%:%';
        perform mend._note_skips(string_agg(a, '; '))
        from unnest(actions) a where a like '%:%' and a not like 'no_poller:%';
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

-- Lists the phases of one poll and runs them until `ends_at`. The maintenance jobs and the reads of tables come first,
-- and get half of the time if there are tables to requeue.
create or replace function mend._poll(max_rows integer, ends_at timestamptz) returns table (action text, tasks bigint)
language plpgsql as $$
declare
    began_at constant timestamptz := clock_timestamp();
    -- The first batch of a table's phase: as many rows as surely fit in the time. A maintenance job starts with a tenth
    -- of that.
    batch constant integer := least(10000, greatest(100, ceil(2000 * extract(epoch from ends_at - began_at))))::integer;
    reads mend._poll_phase[];
    requeues mend._poll_phase[];
    maintenance record;
    requeuing record;
begin
    -- Tables are left alone under SET ROLE or inside a definer function, where current_user is not the login: their
    -- triggers must not run with those rights. Every table's read state is locked before any table is read, because a
    -- foreign server is read at one snapshot for the whole transaction.
    select
        array_agg(
            row('check', c.queue, batch, 0)::mend._poll_phase
            order by c.was_skipped, (t.read_state).looked_at nulls first),
        array_agg(row('requeue', c.queue, batch, 0)::mend._poll_phase order by c.was_skipped, c.ordinality)
    into reads, requeues
    from mend._check_in('poll') with ordinality c
    cross join lateral mend._lock_read_state(case when current_user = session_user then c.queue end) t
    where t.queue is not null;

    -- Rows are requeued last, so that the application waits for their locks no longer than it must.
    maintenance := mend._run_phases(
        array(select row(c, null, batch / 10, 0)::mend._poll_phase from unnest(mend._maintenance_jobs()) c) || reads,
        max_rows, case when requeues is null then ends_at else began_at + (ends_at - began_at) / 2 end);
    return query select * from unnest(maintenance.counts);

    if requeues is not null and not maintenance.was_cut_off then
        requeuing := mend._run_phases(requeues, max_rows, ends_at);
        return query select * from unnest(requeuing.counts);
        return query select 'unfinished', cardinality(requeuing.unfinished)::bigint;

        -- Time that is left goes back to the unfinished phases, unless requeued rows would stay locked meanwhile.
        if maintenance.unfinished <> '{}' and clock_timestamp() < ends_at
            and not exists (select from unnest(requeuing.counts) d where d.action = 'requeued' and d.tasks > 0)
        then
            maintenance := mend._run_phases(maintenance.unfinished, max_rows, ends_at);
            return query select * from unnest(maintenance.counts);
        end if;
    end if;

    return query
    select 'unfinished', cardinality(maintenance.unfinished)::bigint
    union all
    select format('no_poller: %s', u.login), sum(u.tasks)::bigint from mend._unserved() u group by u.login;
end;
$$;

-- Runs one batch of each phase, round after round, until all are done or it is `ends_at`. However late it is, every
-- maintenance job and the first table get one batch. Each batch is a subtransaction, so one that fails stops no other.
--
-- Besides its counts, a batch reports the action `more` if its phase needs another batch, or `later` if the rest of its
-- work is for another poll. `was_cut_off` means that statement_timeout struck.
create or replace function mend._run_phases(
    phases mend._poll_phase[], max_rows integer, ends_at timestamptz,
    out counts mend._action_count[], out unfinished mend._poll_phase[], out was_cut_off boolean
)
language plpgsql as $$
declare
    phase mend._poll_phase;
    -- Saving fingerprints is costly and only speeds up reading, so after one batch it waits here until the other phases
    -- are done.
    postponed mend._poll_phase[] := array[]::mend._poll_phase[];
    requeued bigint := 0::bigint;
    has_had_a_table boolean := false;
    allowed bigint;
    began_at timestamptz;
    share interval;
    did mend._action_count[];
begin
    unfinished := array[]::mend._poll_phase[];
    was_cut_off := false;
    while phases || postponed <> '{}' loop
        if phases = '{}' then
            phases := postponed;
            postponed := array[]::mend._poll_phase[];
        end if;
        phase := phases[1];
        began_at := clock_timestamp();
        share := greatest(ends_at - began_at, '0') / cardinality(phases);
        phases := phases[2:];
        if was_cut_off or began_at >= ends_at and (phase.done > 0 or phase.queue is not null and has_had_a_table) then
            unfinished := unfinished || phase;
            continue;
        end if;
        has_had_a_table := has_had_a_table or phase.queue is not null;

        -- `max_rows` caps each phase, but the requeues of all tables count as one.
        allowed := least(phase.batch, max_rows - case when phase.name = 'requeue' then requeued else phase.done end);
        begin
            did := case
                when phase.queue is null then array(
                    select d::mend._action_count from mend._run_maintenance_job(phase.name, allowed::integer) d)
                else array(
                    select d::mend._action_count
                    from mend._poll_table(phase.queue, phase.name, allowed::integer, began_at + share) d)
            end;
        exception when others or query_canceled then
            was_cut_off := sqlstate = '57014';
            -- What was done before a statement_timeout is kept. Any other cancel is meant for the whole poll.
            if was_cut_off and (clock_timestamp()
                >= statement_timestamp() + nullif(current_setting('statement_timeout')::interval, '0')) is not true
            then
                raise;
            end if;
            if was_cut_off then
                unfinished := unfinished || phase;
            end if;
            -- Rows of other tables may be locked by now, so further lock waits must not add up to deadlock_timeout.
            perform set_config('lock_timeout', '1ms', true) where phase.name = 'requeue' and sqlstate = '55P03';
            did := array[
                row(mend._report_skip(coalesce(phase.queue, phase.name), sqlstate, sqlerrm), 0)::mend._action_count];
        end;

        counts := counts || array(select d from unnest(did) d where d.action not in ('more', 'later'));
        requeued := requeued + (
            select coalesce(sum(d.tasks), 0)::bigint from unnest(did) d
            where d.action not in ('still_failed', 'failures_seen', 'more', 'later'));
        phase.done := phase.done + allowed;
        continue when case when phase.name = 'requeue' then requeued else phase.done end >= max_rows;

        if exists (select from unnest(did) d where d.action = 'later') then
            unfinished := unfinished || phase;
        elsif exists (select from unnest(did) d where d.action = 'more') then
            -- The next batch is as large as would fill the phase's share of the time, at the pace of this one.
            phase.batch := least(10000, 4 * allowed, greatest(100, allowed
                * extract(epoch from share) / greatest(extract(epoch from clock_timestamp() - began_at), 0.001))
            )::integer;
            if phase.name = 'fingerprinted' then
                postponed := postponed || phase;
            else
                phases := phases || phase;
            end if;
        end if;
    end loop;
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
            when 'stalls_noticed' then mend._seek_stalls(scopes, only_queue)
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

-- Records what this login's poll had to skip, or null for nothing. mend._stalled_poller reports skips that persist.
create or replace function mend._note_skips(skips text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._require_scopes('worker');
    update mend._poller p
    set skipped = mend._clean(skips, 1000),
        skipping_since = case when skips is not null then coalesce(p.skipping_since, mend.now()) end
    where (p.login, p.job) = (
        select s.login, s.job from mend._poller s
        where s.login = session_user and s.job = 'poll' and coalesce(s.skipped, skips) is not null
        for update skip locked);
end;
$$;
