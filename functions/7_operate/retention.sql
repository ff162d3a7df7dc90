-- Retention: how long closed tasks, failures, runs and dead letters are kept, and the pruning that enforces it.
-- `set_retention` stores a length of time for a queue, an org or a site, and the narrowest setting decides for each
-- row. `poll` calls `_prune`, which deletes in bounded batches and skips locked rows, and `_prune_orphans`. For the
-- planner idioms, see "Planner idioms" in docs/CONTRIBUTING.md.

create or replace function mend.set_retention(
    queue text,
    closed_tasks interval default null,
    failures interval default null,
    runs interval default null,
    dead_letters interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._set('set_retention', 'mend._retention', q, scope, '{}',
        jsonb_build_object(
            'closed_tasks', mend._duration(closed_tasks, 'closed_tasks'),
            'failures', mend._duration(failures, 'failures'),
            'runs', mend._duration(runs, 'runs'),
            'dead_letters', mend._duration(dead_letters, 'dead_letters', '1 second')
        ),
        reset, reason);
    if dead_letters < '1 hour' then
        raise warning 'dead letters of queue % will close as wontfix after only %', quote_literal(queue), dead_letters
            using hint = 'A number with no unit is seconds. For days, write ''30 days''.';
    end if;
end;
$$;

comment on function mend.set_retention is
'Sets how long `poll` keeps closed tasks (30 days), their failures (as long as the task) and runs (400 '
'days). Nothing of an open task is pruned. With `dead_letters`, one whose last failure is that old closes '
'as `wontfix`, which is audited; by default none does. Role: admin.';

create or replace function mend.unset_retention(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return mend._unset('unset_retention', 'mend._retention', q, scope, '{}', reason);
end;
$$;

comment on function mend.unset_retention is
'Removes the retention of exactly this org and site. Role: admin.';

-- Deletes up to `max_rows` rows that have outlived their retention, and returns how many. Each round shares what is
-- left of `max_rows` evenly among the rules that still have rows, so that one large queue starves no other.
create or replace function mend._prune(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    rule record;
    retention mend._retention_rule;
    -- The rules that may have more to delete, or null for all.
    busy text[];
    still_busy text[];
    to_share integer;
    share integer;
    total integer := 0;
    deleted integer;
begin
    loop
        still_busy := null;
        to_share := max_rows - total;
        for rule in
            select r.*, n.name, count(*) over () as rules from mend._retentions() r
            cross join concat_ws(' ', r.queue_id, r.kind, r.keep) n (name)
            where coalesce(r.queue_id = only_queue, true) and (busy is null or n.name in (select unnest(busy)))
            order by random()
        loop
            share := least(max_rows - total, ceil(to_share::numeric / rule.rules))::integer;
            exit when share <= 0;
            retention := row(scopes, rule.keep::text, rule.keeps)::mend._retention_rule;
            deleted := case rule.kind
                when 'closed_tasks' then mend._prune_tasks(rule.queue_id, now - rule.keep, retention, share)
                when 'failures' then mend._delete_failures(rule.queue_id, now - rule.keep, retention, share)
                when 'runs' then mend._prune_runs(rule.queue_id, now - rule.keep, retention, share)
                else mend._expire_dead_letters(rule.queue_id, now - rule.keep, retention, share)
            end;
            total := total + deleted;
            if deleted = share then
                still_busy := still_busy || rule.name;
            end if;
        end loop;
        busy := still_busy;
        exit when busy is null or total >= max_rows;
    end loop;

    -- Expired entries of the error cache are no data of the user's, so they are left out of the count.
    delete from mend._error_cache f
    where f.ctid = any (array(
        select s.ctid from mend._error_cache s where s.expires_at <= now limit max_rows for update skip locked));

    -- Runs logged by a job that has no queue.
    delete from mend._run r
    where r.run_id = any (array(
        select s.run_id from mend._run s
        where s.queue_id is null and s.finished_at <= now - interval '9600 hours'
            and mend._covers(scopes, s.org, s.site)
        limit greatest(max_rows - total, 0)
        for update skip locked));
    get diagnostics deleted = row_count;
    perform mend._prune_known_rows(scopes, max_rows);
    return total + deleted;
end;
$$;

-- The retention rules: a row for each queue, kind of row and length of time that some scope keeps it for, defaults
-- included. However many orgs have chosen one length, it is one rule, and so one pass over the rows. `keeps` maps each
-- scope to its length, from which mend._is_governed_by works out whether a row falls under this rule.
create or replace function mend._retentions() returns table (queue_id bigint, kind text, keep interval, keeps jsonb)
language sql stable as $$
    with given as (
        select r.queue_id, k.kind, k.keep, r.scope
        from mend._retention as r
        cross join lateral (values
            ('closed_tasks', r.closed_tasks),
            ('failures', r.failures),
            ('runs', r.runs),
            ('dead_letters', r.dead_letters)
        ) as k (kind, keep)
        where k.keep is not null
    ),

    rules as (
        select distinct on (r.queue_id, r.kind, r.scope) r.queue_id, r.kind, r.scope, r.keep
        from (
            select g.queue_id, g.kind, g.keep, g.scope, false as is_default from given as g
            union all
            select q.queue_id, d.kind, d.keep, '' as scope, true as is_default
            from mend._queue as q
            cross join (values
                ('closed_tasks', interval '720 hours'), ('runs', interval '9600 hours')
            ) as d (kind, keep)
            where d.kind <> 'runs' or (select true from mend._run as x where x.queue_id = q.queue_id limit 1)
        ) as r
        order by r.queue_id, r.kind, r.scope, r.is_default
    )

    select
        r.queue_id, r.kind, unnest(array_agg(distinct r.keep::text)::interval[]),
        jsonb_object_agg(r.scope, r.keep::text)
    from rules as r
    group by r.queue_id, r.kind;
$$;

-- Deletes closed tasks with their history, and the incidents and redrives that are as old. Returns how many tasks.
create or replace function mend._prune_tasks(
    queue bigint, before timestamptz, retention mend._retention_rule, max_rows integer
) returns integer
-- With a sort allowed, a small table is read whole through its primary key, once for each queue.
language plpgsql set enable_sort = off as $$
declare
    ids bigint[] := mend._prunable(queue, before, retention, max_rows);
begin
    if ids <> '{}' then
        ids := array(select t.task_id from mend._task t where t.task_id = any (ids) for update skip locked);
        perform mend._remember_swept_rows(ids) where (mend._kind(mend._queue_by_id(queue))).has_runs;
        -- For an hour, a success shows that a neighbour's 403 is its own fault; see mend._last_success.
        perform mend._count_successes(-queue, s.org, '1 minute', 0)
        from (
            select distinct coalesce(t.org, '') as org from mend._task t
            where t.task_id = any (ids) and t.state = 'succeeded' and t.run_id is null
                and (t.closed_at > mend.now() - interval '1 hour') is true
        ) s;
        -- A task that closed while it was blocked is still on its wait list, if the gate has stayed shut.
        delete from mend._blocked_task p
        where p.wait_list_id = any (array(select l.wait_list_id from mend._wait_list l where l.queue_id = queue))
            and (p.task_id in (select unnest(ids))) is true
            and exists (select from mend._task t where t.task_id = any (ids) and t.state <> 'succeeded');
        perform mend._delete_tasks(ids);
    end if;

    delete from mend._incident i
    where i.incident_id = any (array(
        select s.incident_id from mend._incident s
        where s.queue_id = queue and s.closed_at > '-infinity' and s.closed_at <= before
            and mend._is_governed_by(retention, s.org, null)
        order by s.closed_at
        limit max_rows for update skip locked));

    with ended as (
        delete from mend._redrive r
        where r.redrive_id = any (array(
            select s.redrive_id from mend._redrive s
            where s.queue_id = queue and s.state = any ('{released,halted,cancelled}')
                and greatest(s.started_at, s.wave_at) <= least(before, mend.now() - interval '24 hours')
                and mend._is_governed_by(retention, s.org, s.site)
            limit 1 + max_rows / 100 for update skip locked))
        returning r.redrive_id
    )
    delete from mend._redriven d where d.redrive_id = any (array(select e.redrive_id from ended e));

    return cardinality(ids);
end;
$$;

-- The closed tasks that have outlived a retention, oldest first. Those that something still goes by are kept: a task
-- with a step in doubt, a swept row's task whose version the next run has yet to read, one whose success a redrive
-- has yet to count, as a canary or in its latest wave, and one that ran beside a task that may still fail.
create or replace function mend._prunable(
    queue bigint, before timestamptz, retention mend._retention_rule, max_rows integer
) returns bigint[]
language plpgsql stable as $$
declare
    q mend._queue;
    moving_since timestamptz;
    running_since timestamptz;
    leased_until timestamptz;
    last_successes bigint[] := array[]::bigint[];
begin
    perform from mend._task t where t.queue_id = queue and t.closed_at <= before order by t.closed_at limit 1;
    if not found then
        return array[]::bigint[];
    end if;
    q := mend._queue_by_id(queue);
    moving_since := mend.now() - (mend._escalation_for(queue, q.org, q.site)).stalled_after;
    -- Each org's latest success is what shows that an old backlog is being worked off, and so is no stall.
    if before > moving_since and not (mend._kind(q)).has_runs and exists (
        select from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at <= before and t.state = 'waiting'
        union all
        select from mend._wait_list l
        join mend._blocked_task p on p.wait_list_id = any (array[l.wait_list_id]) and p.due_since <= before
        where l.queue_id = queue
    ) then
        last_successes := array(
            select (array_agg(s.task_id order by s.closed_at desc))[1]
            from (
                select t.task_id, t.org, t.state, t.closed_at from mend._task t
                where t.queue_id = queue and t.closed_at between moving_since and 'infinity'
                order by t.closed_at desc limit 10000
            ) s
            where s.state = 'succeeded'
            group by s.org);
    end if;

    -- mend._count_concurrent_tasks counts these, and looks back for an hour at most. The bound on the alarm keeps a
    -- backlog of retries, whose max_age is days away, from being read. It misses only a lease of over a day that is
    -- also longer than the queue's.
    if before >= mend.now() - interval '1 hour' then
        leased_until := mend.now() + greatest(q.lease, '24 hours');
        running_since := case
            when (mend._kind(q)).leases then (
                select min(mend._concurrent_since(t, mend.now())) from mend._leased_items(queue) t
                where mend._alarm_at(t) <= leased_until)
            else mend._concurrent_since(null, mend.now())
        end;
        before := least(before, running_since - interval '1 microsecond');
    end if;

    return array(
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at <= before and mend._is_governed_by(retention, t.org, t.site)
            and not exists (select from mend._doubt d where d.task_id = t.task_id offset 0)
            and not exists (
                select from mend._version_check v
                where v.queue_id = queue and v.org = coalesce(t.org, '') and v.task_id = t.task_id offset 0)
            and t.task_id <> all (last_successes) and t.task_id <> all (array(
                select d.task_id from mend._redrive r
                join mend._redriven d on d.redrive_id = any (array[r.redrive_id]) and d.released_at is not null
                where r.state = 'releasing' and r.queue_id = queue and r.canary is not null
                    and (not r.has_passed or (r.fingerprint is not null and d.released_at >= r.wave_at))))
        order by t.closed_at
        limit max_rows);
end;
$$;

-- Deletes finished runs, and returns how many. One that still holds its sweep or is in trouble is kept. So, for the
-- default 400 days, is one that was abandoned or cut short with no success since, which may yet prove a stall. Spending
-- is kept that long too, since a budget that is set later counts it, and for as long as any budget's period.
create or replace function mend._prune_runs(
    queue bigint, before timestamptz, retention mend._retention_rule, max_rows integer
) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    long_ago constant timestamptz := now - interval '9600 hours';
    spent_before constant timestamptz := least(
        before, long_ago, (select min(mend._period_start(b, now)) from mend._budget b where b.queue_id = queue));
    is_sweep constant boolean := (mend._kind(mend._queue_by_id(queue))).has_runs;
    deleted integer;
begin
    -- An item can be cancelled after its run was abandoned, and that charge must outlast the run too.
    perform mend._apply_pending_charges(r) from mend._run r
    where r.run_id = any (array(select p.run_id from mend._pending_charge p where p.queue_id = queue))
        and (r.finished_at is not null) is true
    order by r.run_id;
    delete from mend._spend s
    where s.ctid = any (array(
        select x.ctid from mend._spend x
        where x.queue_id = queue and x.minute < spent_before - interval '1 minute'
            and mend._is_governed_by(retention, x.org, x.site)
        limit max_rows for update skip locked));

    delete from mend._run r
    where r.run_id = any (array(
        select s.run_id from mend._run s
        where s.queue_id = queue and s.finished_at <= before and mend._is_governed_by(retention, s.org, s.site)
            and not coalesce(greatest(s.holds_until, s.waits_until) > now and not mend._is_lifted(s.run_id), false)
            and s.trouble is null
            and (not is_sweep or s.finished_at <= long_ago or (s.status <> 'abandoned' and s.stop_reason is null)
                or exists (
                    select from mend._run l
                    where l.queue_id = queue and l.finished_at > s.finished_at and l.succeeded > 0
                        and l.org is not distinct from s.org offset 0))
        order by s.finished_at
        limit max_rows for update skip locked));
    get diagnostics deleted = row_count;
    return deleted;
end;
$$;

-- Closes as `wontfix` the dead letters that last failed before `before`, and returns how many.
create or replace function mend._expire_dead_letters(
    queue bigint, before timestamptz, retention mend._retention_rule, max_rows integer
) returns integer
language plpgsql as $$
declare
    why constant text := 'It outlived the retention set for dead letters.';
    -- No task that is newer than this one can have failed so long ago, so the scan ends there.
    too_new constant bigint := (
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at is null and t.created_at > before
        order by t.run_at, t.task_id limit 1);
    ids constant bigint[] := array(
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at is null and t.state = 'dead'
            and t.task_id < coalesce(too_new, 9223372036854775807) and mend._is_governed_by(retention, t.org, t.site)
            -- Only a person can say whether to go without an undo, or to let a task go on without its recovery.
            and not exists (
                select from mend._checkpoint c where c.task_id = t.parent_id and c.undo_task_id = t.task_id offset 0)
            and not exists (select from mend._task p where p.task_id = t.parent_id and p.child_id = t.task_id offset 0)
            and (t.checkpoints = 0 or mend._steps_to_undo_in_words(array[t.task_id]) is null)
            -- Closing one of these says that a person has checked its steps.
            and mend._doubts_in_words(t.task_id) is null
            and t.stop_reason not in ('in_doubt', 'row_changed', 'row_left')
            and not exists (select from mend._redriven r where r.task_id = t.task_id and r.released_at is null offset 0)
            and (select f.failed_at <= before from mend._failure f where f.task_id = t.task_id and f.seq = t.failures)
        order by t.run_at, t.task_id
        limit max_rows
        for update skip locked);
begin
    if ids <> '{}' then
        perform mend._log_tasks('expire_dead_letters', ids, why), mend._close(ids, 'wontfix', why);
    end if;
    return cardinality(ids);
end;
$$;

-- Deletes work that committed after its queue was dropped, and returns for how many queues.
-- A foreign key would prevent that, at more than the cost of the insert that it guards.
create or replace function mend._prune_orphans() returns integer
language plpgsql as $$
declare
    id bigint := 9223372036854775807;
    total integer := 0;
begin
    -- Hops through the indexes from each queue id that has work to the next. It goes downward, since the dead entries
    -- of finished work pile up at the low end of each queue's range.
    loop
        id := greatest(
            (select max(t.queue_id) from mend._task t where t.queue_id < id and t.closed_at is null),
            (select max(t.queue_id) from mend._task t where t.queue_id < id and t.closed_at is not null),
            (select max(r.queue_id) from mend._run r where r.queue_id < id));
        exit when id is null;
        continue when exists (select from mend._queue q where q.queue_id = id);
        perform mend._delete_work(id);
        total := total + 1;
    end loop;
    return total;
end;
$$;
