-- The health checks: `health` returns a row for each, and `metrics` turns those rows into gauges. A check is one
-- function, `_health_<name>`, which sets `problem` (null if it passes), the `advice` to show with a problem, and the
-- `all_is_well` to show otherwise. A check runs with the owner's rights, so it must keep to the caller's `scopes`, or
-- be called only `where sees_all`. `_health_overdue` takes no `scopes` because mend._overdue_work, which it reads,
-- looks them up itself. To add a check, see "Add a health check" in docs/CONTRIBUTING.md.

create or replace function mend.health() returns table (name text, ok boolean, detail text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    -- The state of the server as a whole is shown only to a caller who sees every org.
    sees_all constant boolean := '' = any (scopes);
begin
    return query
    select c.name, c.problem is null, coalesce(c.problem || '. ' || c.advice, c.all_is_well)
    from (
        select 'poller', * from mend._health_poller(scopes)
        union all select 'overdue', * from mend._health_overdue()
        union all select 'stalled', * from mend._health_stalled(scopes)
        union all select 'retention', * from mend._health_retention(scopes)
        union all select 'sources', * from mend._health_sources(scopes)
        union all select 'looks', * from mend._health_looks(scopes)
        union all select 'alerts', * from mend._health_alerts(scopes)
        union all select 'snapshot', * from mend._health_snapshot() where sees_all
        union all select 'bloat', * from mend._health_bloat() where sees_all
        union all select 'privileges', * from mend._health_privileges() where sees_all
        union all select 'functions', * from mend._health_functions() where sees_all
        union all select 'sequences', * from mend._health_sequences() where sees_all
    ) c (name, problem, advice, all_is_well);
end;
$$;

comment on function mend.health is
'Checks `poller`, `overdue`, `stalled`, `retention`, `sources`, `looks`, `alerts`, `snapshot`, `bloat`, '
'`privileges`, `functions` and `sequences`, the last five only for those who see every org. A check that fails says '
'what to do. Role: viewer.';

-- Fails if no poller that serves the caller has run for five minutes, or if a queue has due work and its `run_as` login
-- is not polling or working.
create or replace function mend._health_poller(scopes text[], out problem text, out advice text, out all_is_well text)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    last_poll constant record := mend._last_poll(scopes);
begin
    problem := nullif(concat_ws('; ',
        case
            when last_poll.ran_at is null then 'mend.poll has never run'
            when not last_poll.is_running
                then format('mend.poll last ran %s ago', date_trunc('second', now - last_poll.ran_at))
        end,
        (
            select string_agg(
                format('role %I has due work in %s and is not calling mend.%s', u.login, u.queue, u.job), '; '
            )
            from mend._unserved() u
        )), '');
    advice :=
        'Call mend.schedule_cron() or run "pg-mend poll --every 30s", logged in as the role named if there is one.';
    all_is_well := format('mend.poll ran %s ago.', date_trunc('second', now - last_poll.ran_at));
end;
$$;

-- Fails if retries are over 15 minutes late, or requeued rows have had no outcome. New work may wait in a backlog.
create or replace function mend._health_overdue(out problem text, out advice text, out all_is_well text)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    select string_agg(format(
        case when o.is_silent then '%s has %s rows that were requeued over an hour ago, with no outcome yet'
            else '%s has %s retries, undos or recoveries more than 15 minutes overdue' end,
        q.name, o.tasks), '; ' order by q.name, o.is_silent)
    into problem
    from mend._overdue_work(now - interval '15 minutes', retries_only => true) o
    join mend._queue q on q.queue_id = o.queue_id;
    advice := 'Check that its workers or poller run; mend.explain on one of them says what holds it.';
    all_is_well := 'No retry is overdue.';
end;
$$;

-- Fails on any stall (see stalls.sql) but a pause, which someone chose, and a dead poller, which has its own check.
create or replace function mend._health_stalled(scopes text[], out problem text, out advice text, out all_is_well text)
language plpgsql as $$
begin
    select string_agg(
        concat(nullif(q.name, 'mend.alerts') || ': ', mend._stall_in_words(s)), '; ' order by q.name, s.since)
    into problem
    from mend._queue q
    cross join mend._stalls(q, scopes) s
    where mend._overlaps(scopes, q.org, q.site) and s.cause not in ('pause', 'poller');
    advice := 'See "pg-mend status", and "pg-mend explain" for one of the tasks.';
    all_is_well := 'No work has stopped moving.';
end;
$$;

-- Fails if a closed task has outlived its retention by an hour.
create or replace function mend._health_retention(
    scopes text[], out problem text, out advice text, out all_is_well text
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    select string_agg(distinct q.name, ', ') || ' should have had closed tasks pruned over an hour ago' into problem
    from mend._retentions() r
    join mend._queue q on q.queue_id = r.queue_id
    where r.kind = 'closed_tasks' and mend._overlaps(scopes, q.org, q.site)
        and mend._prunable(q.queue_id, now - r.keep - interval '1 hour', (scopes, r.keep::text, r.keeps), 1) <> '{}';
    advice := 'Poll more often, or give mend.poll a longer time_limit and no max_tasks.';
    all_is_well := 'Pruning is keeping up.';
end;
$$;

-- Fails if a table or sweep has drifted from how it was registered, or has failed rows with no usable key.
create or replace function mend._health_sources(scopes text[], out problem text, out advice text, out all_is_well text)
language plpgsql stable as $$
begin
    select string_agg(q.name || ': ' || coalesce(mend._drift_of(q), mend._key_problem(l)), '; ') into problem
    from mend._queue q
    left join mend._read_state l on l.queue_id = q.queue_id
    where mend._overlaps(scopes, q.org, q.site);
    advice := 'Put it right. If it has changed for good, register it again or call mend.detach.';
    all_is_well := 'Every table and sweep is as it was registered.';
end;
$$;

-- Fails if a poll's read of a watched table scans so much that the poller has advised an index.
create or replace function mend._health_looks(scopes text[], out problem text, out advice text, out all_is_well text)
language plpgsql stable as $$
begin
    select string_agg(format('%s: a read scans %s rows. Run: %s', q.name, l.rows_read, l.advice), ' ') into problem
    from mend._queue q
    join mend._watch w on w.queue_id = q.queue_id
    join mend._read_state l on l.queue_id = q.queue_id
    where l.advice is not null and mend._overlaps(scopes, q.org, q.site);
    problem := rtrim(problem, ';');
    advice := 'Until then, every poll reads the whole table.';
    all_is_well := 'No read of a watched table scans too much.';
end;
$$;

-- Fails if a page has been owed for 15 minutes, or any other alert is dead or has waited as long.
create or replace function mend._health_alerts(scopes text[], out problem text, out advice text, out all_is_well text)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    select mend._pluralize(count(*), 'alert has', 'alerts have') || ' gone undelivered for over 15 minutes' into problem
    from (
        select from mend._page p
        where p.owed_since <= now - interval '15 minutes' and mend._covers(scopes, p.org, p.site)
            and not mend._is_delivered(p.alert_id) and mend._page_need(p) = 'person'
        union all
        select from mend._task t
        left join mend._page p on p.alert_id = any (array[t.task_id])
        where t.queue_id = 0 and t.closed_at is null and mend._covers(scopes, t.org, t.site)
            and (t.state = 'dead' or t.created_at <= now - interval '15 minutes')
            and (p.owed_since <= now - interval '15 minutes') is not true
            and mend._is_worth_sending(t, scopes)
    ) undelivered
    having count(*) > 0;
    advice := 'Run "pg-mend notify", or call mend.set_route and mend.schedule_cron. '
        'See mend.failures for queue mend.alerts.';
    all_is_well := 'No alert is stuck.';
end;
$$;

-- Fails if a backend, prepared transaction or replication slot has held back vacuum for too long.
create or replace function mend._health_snapshot(out problem text, out advice text, out all_is_well text)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    -- Other roles' start times are hidden without pg_read_all_stats, but the age of their snapshots is not.
    select format('%s holds a snapshot %s transactions old, so vacuum cannot remove finished work', h.holder, h.age)
    into problem
    from (
        select format('Backend %s', a.pid) as holder,
            greatest(age(a.backend_xmin), age(a.backend_xid)) as age, a.xact_start as since
        from pg_stat_activity a
        where a.pid <> pg_backend_pid() and (a.datname = current_database() or a.datname is null)
            and a.backend_type is distinct from 'autovacuum worker'
        union all
        select format('Prepared transaction %L', p.gid), age(p.transaction), p.prepared
        from pg_prepared_xacts p where p.database = current_database()
        union all
        select format('Replication slot %I', s.slot_name), age(s.xmin), null from pg_replication_slots s
    ) h
    where h.age > 500000 or (h.age is not null and h.since <= now - interval '15 minutes')
    order by h.age desc
    limit 1;
    advice := 'End it, and consider idle_in_transaction_session_timeout.';
    all_is_well := 'No old snapshot holds back vacuum.';
end;
$$;

-- Fails if one of pg_mend's tables is mostly dead rows.
create or replace function mend._health_bloat(out problem text, out advice text, out all_is_well text)
language plpgsql stable as $$
begin
    select string_agg(format('%s has %s dead rows for %s live', s.relid::regclass, s.n_dead_tup, s.n_live_tup), '; ')
    into problem
    from pg_stat_all_tables s
    where s.schemaname = 'mend' and s.n_dead_tup > 100000 + s.n_live_tup * 2;
    advice := 'Run VACUUM on it, and let autovacuum run more often.';
    all_is_well := 'Vacuum is keeping up.';
end;
$$;

-- Fails if the catalog's privileges differ from what the roles' access calls for.
create or replace function mend._health_privileges(out problem text, out advice text, out all_is_well text)
language plpgsql as $$
begin
    select string_agg(
        format(
            '%s %s %s%s', f.grantee, case when f.is_stray then 'should not have' else 'lacks' end,
            array_to_string(f.privileges[1:3], ', '),
            ' and ' || nullif(greatest(cardinality(f.privileges) - 3, 0), 0) || ' more'),
        '; ' order by f.is_stray desc, f.grantee)
    into problem
    from (
        select p.is_stray, p.grantee, array_agg(p.privilege order by p.privilege) as privileges
        from mend._privilege_faults(null) p
        group by p.is_stray, p.grantee
    ) f;
    advice := 'Call mend.repair_privileges().';
    all_is_well := 'Each role has the privileges that its access needs, and none that it should not have.';
end;
$$;

-- The caller's open tasks that were due by `before`, apart from those that a pause, a limit or a sweep's next run
-- explains. It serves the check `overdue` and the gauge `overdue_seconds`, and is a definer because `metrics` runs with
-- the caller's rights. An undo or a recovery counts as a retry.
--
-- `is_silent` marks requeued rows that the application has not reported on. Such a row is also overdue after its
-- watch's `stuck_after`, and an hour at least, but then it does not count towards `due_since`.
create or replace function mend._overdue_work(before timestamptz, retries_only boolean)
returns table (queue_id bigint, is_retry boolean, is_silent boolean, tasks bigint, due_since timestamptz)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    now constant timestamptz := mend.now();
begin
    return query
    with due as materialized (
        select
            t.queue_id, t.failures > 0 or t.parent_id is not null as is_retry, t.state, t.org, t.site, t.step,
            mend._is_blocked(t) as is_blocked, t.state = 'running' and t.token is null as is_silent,
            count(*) as tasks, min(mend._due_at(t)) filter (where mend._due_at(t) <= before) as since
        from mend._queue q
        join mend._task t on t.queue_id = q.queue_id
        left join mend._watch w on w.queue_id = q.queue_id
        where not (mend._kind(q)).has_runs and q.queue_id <> 0 and t.closed_at is null
            and (t.failures > 0 or t.parent_id is not null or not retries_only)
            -- This ends the index scan early where it can. A blocked task's run_at is infinite, and a requeued row's
            -- is the end of its max_age, so a queue that may have either is read to the end.
            and t.run_at <= case when (mend._kind(q)).leases and not q.has_gates then before else 'infinity' end
            and (mend._due_at(t) <= before
                or t.state = 'running' and t.awaited_since <= now - greatest(w.stuck_after, '1 hour'))
        group by 1, 2, 3, 4, 5, 6, 7, 8
    ),
    -- A task that begin_step blocked has no step in its row, so the steps of its queue's wait lists are tried.
    gated as materialized (
        select l.queue_id, array_agg(distinct (l.gate).step) as steps from mend._wait_list l group by 1
    )
    select d.queue_id, d.is_retry, d.is_silent, sum(d.tasks)::bigint, min(d.since)
    from due d
    join mend._queue q on q.queue_id = d.queue_id
    left join gated g on g.queue_id = d.queue_id and d.is_blocked and d.step is null
    where mend._covers(scopes, d.org, d.site) and not mend._is_paused(q, d.org, d.site)
        and (d.state <> 'waiting' or not q.has_limits
            or not mend._waits_for_limit(q, d.org, d.site, array['', d.step] || g.steps, now - interval '15 minutes'))
    group by 1, 2, 3;
end;
$$;

-- Whether a limit explains why tasks of this org, site and step have not started: the limit has no capacity, or its
-- rate was used up at some time after `since`. A rate's capacity comes back before a worker or a poll next asks for it,
-- and that gap is nobody's fault.
create or replace function mend._waits_for_limit(
    q mend._queue, for_org text, for_site text, steps text[], since timestamptz
)
returns boolean
language plpgsql as $$
begin
    return exists (
        select from unnest(mend._gates(q, for_org, for_site, steps, false)) g
        where g.kind = 'limit' and ((mend._limit_capacity(g.id, g.part, 1, '{}')).slots = 0 or exists (
            select from mend._limit l
            join mend._limit_usage m on m.limit_id = l.limit_id and m.part = g.part
            join mend._limit_start s on s.limit_id = m.limit_id and s.part = m.part
            where l.limit_id = g.id and s.place <= m.started - l.rate and s.started_at + l.period > since)));
end;
$$;

-- Fails if a function of pg_mend's has been edited or dropped since it was installed.
create or replace function mend._health_functions(out problem text, out advice text, out all_is_well text)
language plpgsql stable as $$
declare
    changed constant text[] := mend._changed_functions();
begin
    problem := 'not as released: mend.' || array_to_string(changed[1:5], ', mend.')
        || case when cardinality(changed) > 5 then format(' and %s more', cardinality(changed) - 5) else '' end;
    advice := 'Run the installer of this release again, as with "pg-mend install".';
    all_is_well := format('Every function is that of pg_mend %s.', mend.version());
end;
$$;

-- Fails if a sequence is behind where a poll has seen it, as after a move by logical replication. The repair leaves
-- room for the numbers that were given out after that poll.
create or replace function mend._health_sequences(out problem text, out advice text, out all_is_well text)
language plpgsql as $$
begin
    select
        'numbers that were already used are given out again by ' || string_agg(s.name, ', ' order by s.name),
        'As pg_mend''s owner, run: select '
            || string_agg(format('setval(%L, %s)', s.name, s.mark + 100000000), ', ' order by s.name)
    into problem, advice
    from (
        select format('mend.%I', m.key) as name, max(m.value::bigint) as mark
        from mend._poller p, jsonb_each_text(p.sequence_marks) m
        group by m.key
    ) s
    where to_regclass(s.name) is not null and coalesce(pg_sequence_last_value(to_regclass(s.name)), 0) < s.mark;
    all_is_well := 'No sequence has gone back.';
end;
$$;
