-- Runs with the caller's rights and search path, since it writes to their tables. The short lock timeout
-- is below deadlock_timeout, so in a tangle it is the poller that gives way.
create or replace function mend.poll(
    max_tasks integer default null, dry_run boolean default false, time_limit interval default '5 seconds'
)
returns table (action text, tasks bigint)
language plpgsql set lock_timeout = '250ms' set jit = off as $$
declare
    -- The last turn can run over, so much of a statement_timeout is left for it.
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
'Does whatever is due: puts rows back, expires leases, deadlines and `max_age`, escalates, releases '
'redrives and prunes. It takes turns among these until nothing is left, or `time_limit` or most of a '
'`statement_timeout` has passed; then it reports `unfinished`, and can be called again at once. `max_tasks` caps each '
'action. Returns what it did, and names any table that has '
'drifted or role that has due work and no poller. Safe to run twice at once. `dry_run` does the same and '
'rolls it back. Role: worker.';

-- The work of one poll, until `ends_at`.
create or replace function mend._poll(max_rows integer, ends_at timestamptz) returns table (action text, tasks bigint)
language plpgsql as $$
declare
    began_at constant timestamptz := clock_timestamp();
    -- What a table surely does in that time. A chore starts with a tenth of it.
    batch constant integer := least(10000, greatest(100, ceil(2000 * extract(epoch from ends_at - began_at))))::integer;
    looks mend._poll_phase[];
    requeues mend._poll_phase[];
    maintenance record;
    serving record;
begin
    -- current_user differs inside SET ROLE or a definer function, whose rights no table's triggers may have.
    -- Every table is taken first, because a foreign server is read at one snapshot throughout.
    select
        array_agg(row('check', c.queue, batch, 0)::mend._poll_phase order by c.was_skipped, (t.read_state).looked_at nulls first),
        array_agg(row('requeue', c.queue, batch, 0)::mend._poll_phase order by c.was_skipped, c.ordinality)
    into looks, requeues
    from mend._check_in('poll') with ordinality c
    cross join lateral mend._lock_read_state(case when current_user = session_user then c.queue end) t
    where t.queue is not null;

    -- Rows are written last, so that the application waits for them no longer than it must.
    maintenance := mend._run_phases(
        array(select row(c, null, batch / 10, 0)::mend._poll_phase from unnest(mend._maintenance_jobs()) c) || looks,
        max_rows, case when requeues is null then ends_at else began_at + (ends_at - began_at) / 2 end);
    return query select * from unnest(maintenance.counts);

    if requeues is not null and not maintenance.was_cut_off then
        serving := mend._run_phases(requeues, max_rows, ends_at);
        return query select * from unnest(serving.counts);
        return query select 'unfinished', cardinality(serving.unfinished)::bigint;

        if maintenance.unfinished <> '{}' and clock_timestamp() < ends_at
            and not exists (select from unnest(serving.counts) d where d.action = 'requeued' and d.tasks > 0)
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

-- Gives the parts of a poll a turn each, round after round, until they are done or it is `ends_at`. However late it is,
-- every chore and the first table get one. Each turn is a subtransaction, so one that fails stops no other.
--
-- A turn reports `more` if it would like another, or `later` if the rest of its work is for another poll.
create or replace function mend._run_phases(
    parts mend._poll_phase[], max_rows integer, ends_at timestamptz,
    out counts mend._action_count[], out unfinished mend._poll_phase[], out was_cut_off boolean
)
language plpgsql as $$
declare
    part mend._poll_phase;
    -- Saving fingerprints is dear and only speeds up reading, so after its first turn it gets what time the rest leave.
    spare mend._poll_phase[] := array[]::mend._poll_phase[];
    requeued bigint := 0::bigint;
    has_had_a_table boolean := false;
    allowed bigint;
    began_at timestamptz;
    share interval;
    did mend._action_count[];
begin
    unfinished := array[]::mend._poll_phase[];
    was_cut_off := false;
    while parts || spare <> '{}' loop
        if parts = '{}' then
            parts := spare;
            spare := array[]::mend._poll_phase[];
        end if;
        part := parts[1];
        began_at := clock_timestamp();
        share := greatest(ends_at - began_at, '0') / cardinality(parts);
        parts := parts[2:];
        if was_cut_off or began_at >= ends_at and (part.done > 0 or part.queue is not null and has_had_a_table) then
            unfinished := unfinished || part;
            continue;
        end if;
        has_had_a_table := has_had_a_table or part.queue is not null;

        -- All tables together put back no more than `max_rows`.
        allowed := least(part.batch, max_rows - case when part.name = 'requeue' then requeued else part.done end);
        begin
            did := case
                when part.queue is null then array(select d::mend._action_count from mend._run_maintenance_job(part.name, allowed::integer) d)
                else array(
                    select d::mend._action_count
                    from mend._poll_table(part.queue, part.name, allowed::integer, began_at + share) d)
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
                unfinished := unfinished || part;
            end if;
            -- Rows may have been written by now, so such waits must not add up to deadlock_timeout.
            perform set_config('lock_timeout', '1ms', true) where part.name = 'requeue' and sqlstate = '55P03';
            did := array[row(mend._skipped(coalesce(part.queue, part.name), sqlstate, sqlerrm), 0)::mend._action_count];
        end;

        counts := counts || array(select d from unnest(did) d where d.action not in ('more', 'later'));
        requeued := requeued + (
            select coalesce(sum(d.tasks), 0)::bigint from unnest(did) d
            where d.action not in ('still_failed', 'failures_seen', 'more', 'later'));
        part.done := part.done + allowed;
        continue when case when part.name = 'requeue' then requeued else part.done end >= max_rows;

        if exists (select from unnest(did) d where d.action = 'later') then
            unfinished := unfinished || part;
        elsif exists (select from unnest(did) d where d.action = 'more') then
            -- As many as would fill its share of the time at that pace.
            part.batch := least(10000, 4 * allowed, greatest(100, allowed
                * extract(epoch from share) / greatest(extract(epoch from clock_timestamp() - began_at), 0.001))
            )::integer;
            if part.name = 'fingerprinted' then
                spare := spare || part;
            else
                parts := parts || part;
            end if;
        end if;
    end loop;
end;
$$;

-- One turn at a chore, within the caller's scopes. Reports how many tasks, incidents or runs it dealt with.
--
-- It is done for all queues at once. If that fails it is done for each alone, so that one stops no other.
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
            when 'pruned' then mend._prune(scopes, max_rows, only_queue)
            when 'stalls_noticed' then mend._seek_stalls(scopes, only_queue)
        end::bigint;
        -- Saving fingerprints changes nothing that a user can see.
        if action <> 'fingerprinted' then
            return next;
        end if;
        if tasks >= max_rows then
            action := 'more';
            return next;
        end if;
    exception when others then
        return query select mend._skipped(action, sqlstate, sqlerrm), 0::bigint;
        if only_queue is null and action <> 'orphans_deleted' then
            return query
            select c.* from mend._queue q, mend._run_maintenance_job(job, max_rows, q.queue_id) c
            where mend._overlaps(scopes, q.org, q.site) and c.action <> 'more';
        end if;
    end;
end;
$$;

-- The poller's jobs that touch only pg_mend's own tables, in order.
create or replace function mend._maintenance_jobs() returns text[]
language sql immutable as $$
    select array[
        'fingerprinted', 'orphans_deleted', 'expired', 'deadline_warned', 'doubts_told', 'outages_ended', 'redriven',
        'auto_redriven', 'incidents_tended', 'runs_abandoned', 'pruned', 'stalls_noticed'
    ];
$$;

-- Reports a part of a poll that failed. A serialization failure dooms the whole transaction, so it goes on up.
create or replace function mend._skipped(part text, code text, problem text) returns text
language plpgsql immutable as $$
begin
    problem := mend._clean(problem, 1000);
    if code = '40001' then
        raise serialization_failure using message = problem;
    end if;
    raise warning 'pg_mend skipped %: %', quote_literal(part), problem using hint = 'The next poll will try again.';
    return format('skipped: %s: %s', part, problem);
end;
$$;

-- Remembers what this login's poll had to skip, or null for nothing. See mend._stalled_poller.
create or replace function mend._note_skips(parts text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._require_scopes('worker');
    update mend._poller p
    set skipped = mend._clean(parts, 1000),
        skipping_since = case when parts is not null then coalesce(p.skipping_since, mend.now()) end
    where (p.login, p.job) = (
        select s.login, s.job from mend._poller s
        where s.login = session_user and s.job = 'poll' and coalesce(s.skipped, parts) is not null
        for update skip locked);
end;
$$;
