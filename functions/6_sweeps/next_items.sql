-- Hands out the rows of a sweep's source to a run, as leased tasks. A run goes through three passes so that failing
-- rows never starve new ones: `new` rows, then retries that are `due`, then `cooled` rows, whose cooldown is over. The
-- pass and a bookmark in the source are saved in mend._run, so each call goes on where the last one stopped.
-- mend.next_items runs with the caller's rights, since it reads and stamps the caller's source. It reaches pg_mend's
-- tables through the SECURITY DEFINER functions below, each of which checks access again. See "Lock order" and "Planner
-- idioms" in docs/CONTRIBUTING.md.

-- The output settings are fixed so that keys, versions and bookmarks have the same text in every session.
create or replace function mend.next_items(run_id bigint, max_items integer default 1) returns setof mend.claimed
language plpgsql set bytea_output = 'hex' set extra_float_digits = 1
set datestyle = 'ISO' set intervalstyle = 'postgres' as $$
declare
    -- Only a statement_timeout interrupts the search, since a simple client takes an empty answer for the end.
    ends_at constant timestamptz := mend._stop_at(time_limit => null);
    batch_began_at timestamptz;
    progress mend._run_position := mend._begin_hand_out(run_id, max_items);
    s constant mend._source := progress.source;
    handed mend.claimed[] := array[]::mend.claimed[];
    batch_size integer;
    batch mend._item[];
    due mend._row_keys;
    gone bigint[];
    handout record;
    has_seen_the_start boolean := coalesce(progress.has_seen_the_start, false);
    is_held boolean := false;
begin
    if progress.bookmark is null or mend._relation(s) is null then
        perform mend._wrong_state(problem, 'Put it right, or call mend.create_sweep again.')
        from mend._drift(s, null) problem
        where problem is not null;
    end if;

    if s.version_column is not null then
        perform mend._reread_versions(run_id);
    end if;

    batch_size := progress.wanted;
    while cardinality(handed) < progress.wanted loop
        if batch_began_at is not null and clock_timestamp() >= ends_at then
            perform mend._interrupt_search(run_id, has_seen_the_start, null) where handed = '{}';
            is_held := true;
            exit;
        end if;
        batch_began_at := clock_timestamp();

        if progress.pass = 'due' then
            select * into handout from mend._due_items(run_id, progress.wanted - cardinality(handed), handed <> '{}');
            due := row(handout.task_ids, handout.keys, handout.orgs)::mend._row_keys;
            is_held := handout.is_held;
            if handout.is_over then
                progress.pass := 'cooled';
            end if;
            gone := mend._departed_tasks(s, due);
            -- A row may have been edited since the `new` pass went by it.
            batch := case when s.version_column is not null and due.keys is not null
                then mend._read_items(s, progress.org, null, null, due.keys) end;
            handed := handed || mend._lease_or_close_items(run_id, gone, mend._without(due.task_ids, gone), batch);
            -- Rows that have left the source may have used up a gate's capacity. If only those came, ask again.
            exit when is_held and (handed <> '{}' or due.task_ids is null);
            continue;
        end if;

        if progress.pass = 'new' and progress.bookmark is null then
            -- The passes wrap around, but one call starts from the top of the source at most once. There it ends the
            -- idle tasks whose rows have left the source.
            exit when has_seen_the_start;
            has_seen_the_start := true;
            gone := mend._departed_tasks(s, mend._idle_items(run_id));
            gone := gone[1:mend._items_before(ends_at, '500 us', most => cardinality(gone))];
            perform mend._lease_or_close_items(run_id, gone, '{}');
        end if;

        if progress.pass = 'cooled' and s.order_column is null then
            batch := mend._read_cooled_rows(run_id, s, progress.org, progress.bookmark, batch_size, ends_at);
            continue when batch is null;
        else
            batch := mend._read_items(s, progress.org, progress.bookmark, batch_size);
        end if;
        select * into handout
        from mend._hand_out(
            run_id, batch, progress.wanted - cardinality(handed), cardinality(batch) < batch_size, handed <> '{}');
        handed := handed || handout.handed;
        is_held := handout.is_held;
        exit when is_held;

        progress.pass := handout.pass;
        progress.bookmark := handout.bookmark;
        -- The last batch had too few eligible rows, so read a larger one if there is time.
        batch_size := least(
            batch_size * 8, mend._items_before(ends_at, (clock_timestamp() - batch_began_at) / batch_size));
    end loop;

    if handed <> '{}' then
        return query select * from mend._with_rows(run_id, s, handed);
    end if;
    if progress.is_capped and not is_held and (progress.skipped = 0 or handed = '{}') then
        progress.counted_to := mend._count_skipped(run_id, s, progress.org, progress.counted_to, ends_at);
        perform mend._interrupt_search(run_id, has_seen_the_start, progress.counted_to)
        where handed = '{}' and progress.counted_to is not null;
    elsif progress.skipped > 0 then
        perform mend._note_skipped(run_id, null, cardinality(handed));
    end if;
end;
$$;

comment on function mend.next_items is
'Leases up to `max_items` rows of the sweep to the run, each with its row as the payload: new rows first, '
'then retries. Under a cap it may return fewer though more follow. '
'Empty when nothing is eligible, the budget or the time is spent, the run is held, or a `statement_timeout` is near; '
'`run_wait` says whether to ask again. It reads the source '
'with your rights. Commit before you start on them, since other runs wait for that. Role: worker.';

-- Locks the sweep and the run, and sets the run's stop reason if it may have no items now. Returns the run's pass and
-- bookmark, and how many items it may have.
create or replace function mend._begin_hand_out(run bigint, max_items integer)
returns mend._run_position
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r mend._run := mend._run_for(run, must_be_running => false);
    q constant mend._queue := mend._queue_by_id(coalesce(r.queue_id, 0));
    now constant timestamptz := mend.now();
    wanted constant integer := mend._lease_size(max_items, 'max_items');
    s mend._source;
    affordable numeric;
    at_once numeric;
begin
    -- Locking the source's row lets one run hand out at a time, so that runs neither lease the same row nor overspend.
    -- It is an update so that, under REPEATABLE READ, the later run fails instead of acting on an old snapshot.
    update mend._source x set last_oid = x.last_oid where x.queue_id = q.queue_id returning * into s;
    perform mend._require_safe_source(q), mend._expire_run_leases(q, r);
    r := mend._apply_pending_charges(mend._run_for(run, must_be_running => true));

    r.held_since := case when r.stop_reason is not null then r.held_since end;
    r.resumes_at := null;
    if r.stop_reason is null or r.stop_reason not in ('auth', 'quota') then
        r.stop_reason := case
            when r.ends_at <= now then 'time_limit'
            when mend._is_paused(q, r.org, r.site) then 'paused'
            when exists (
                select from mend._run x
                where x.queue_id = q.queue_id and x.holds_until > now and x.org is not distinct from r.org
                    and not mend._is_lifted(x.run_id)
            ) then 'held'
        end;
    end if;

    if r.stop_reason is null then
        select max(x.waits_until) into r.resumes_at from mend._run x
        where x.queue_id = q.queue_id and x.waits_until > now and x.org is not distinct from r.org
            and not mend._is_lifted(x.run_id);
        if r.resumes_at is null then
            select a.affordable, a.at_once into affordable, at_once from mend._allowance(r) a;
            -- There is money left, but the cost of an item that is out must be known first.
            if at_once = 0 and affordable is distinct from 0 then
                r.stop_reason := 'budget';
                r.resumes_at := now;
                r.held_since := coalesce(r.held_since, now);
            end if;
        else
            r.stop_reason := 'rate_limited';
            r.held_since := coalesce(r.held_since, now);
        end if;
    end if;

    update mend._run x
    set active_at = now, stop_reason = r.stop_reason, resumes_at = r.resumes_at, held_since = r.held_since,
        has_seen_the_start = null, counted_to = null
    where x.run_id = run;
    return row(
        s, r.org, r.pass, r.bookmark, case when r.stop_reason is null then least(wanted, at_once) else 0 end,
        coalesce(affordable <= least(wanted, at_once), false), r.skipped_budget, r.has_seen_the_start, r.counted_to
    )::mend._run_position;
end;
$$;

-- Records that `next_items` ran out of time before it found an item, so that `run_wait` has the client ask again. The
-- next call must know whether this search has been to the top of the source, or the calls would go round for ever.
create or replace function mend._interrupt_search(run bigint, has_seen_the_start boolean, counted_to text[])
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
begin
    update mend._run s
    set has_seen_the_start = _interrupt_search.has_seen_the_start, counted_to = _interrupt_search.counted_to
    where s.run_id = r.run_id;
end;
$$;

-- Expires the lapsed leases in a run's org and site without waiting for a poller, which ends their reservations.
create or replace function mend._expire_run_leases(q mend._queue, r mend._run) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    ids constant bigint[] := array(
        select t.task_id from mend._task t
        where t.queue_id = q.queue_id and mend._alarm_at(t) <= now and t.token is not null and t.run_at <= now
            and mend._covers(array[mend._scope_key(r.org, r.site)], t.org, t.site)
        limit 10000
        for update skip locked);
begin
    if ids = '{}' then
        return;
    end if;

    -- mend._expire will charge the runs of these tasks, and the caller locks its own run next. Locking all of them
    -- here, by id, keeps to the lock order.
    perform from mend._run s
    where s.run_id = any (r.run_id || array(select t.run_id from mend._task t where t.task_id = any (ids)))
    order by s.run_id
    for no key update;
    perform mend._expire_in_time(q, ids);
end;
$$;

-- Admits and locks the sweep's due tasks, which are failed, released or redriven items. The caller then checks that
-- their rows are still in the source. With fewer than `wanted`, the run moves on to the `cooled` pass, unless a gate is
-- holding more tasks (`is_held`). `has_items` says that this call of next_items already has items to return.
create or replace function mend._due_items(
    run bigint, wanted integer, has_items boolean,
    out task_ids bigint[], out keys text[], out orgs text[], out is_held boolean, out is_over boolean
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    scopes constant text[] := array[mend._scope_key(r.org, r.site)];
    -- Asked before mend._admit. Asked after, a gate that had just opened would hide that it had refused tasks.
    capacity mend._capacity := mend._capacity(mend._gates(q, r.org, r.site, '{""}', false), wanted);
    ids constant bigint[] := mend._admit(q, wanted, scopes);
    now constant timestamptz := mend.now();
begin
    is_held := false;
    if cardinality(ids) < wanted and capacity.slots < wanted then
        is_held := exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
                and t.state = 'waiting' and t.task_id <> all (ids) and mend._covers(scopes, t.org, t.site)
        ) or exists (
            -- Blocked tasks, which are on a wait list.
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at = 'infinity'
                and t.state = 'waiting' and mend._covers(scopes, t.org, t.site));
    end if;

    -- An item that begin_step has made to wait is on the wait list of its step's limit, which also holds the run.
    if cardinality(ids) < wanted and not is_held and q.has_limits then
        select 0, l.check_at, false, l.gate into capacity
        from mend._wait_list l
        where l.queue_id = q.queue_id and (l.gate).kind = 'limit' and (l.gate).step is not null and exists (
            select from mend._blocked_task p
            join mend._task t on t.task_id = any (array[p.task_id])
            where p.wait_list_id = l.wait_list_id and mend._covers(scopes, t.org, t.site)
            offset 0)
        order by l.check_at
        limit 1;
        is_held := found;
    end if;

    -- If time ran out among the tasks of other orgs, this run's own may be further on.
    is_over := not is_held and cardinality(ids) < wanted and (clock_timestamp() < mend._stop_at(null)
        or coalesce(current_setting(mend._bookmark_setting(q.queue_id, scopes, false), true), '') = '');
    if is_held and not has_items and ids = '{}' then
        perform mend._note_hold(run, capacity);
    elsif is_over then
        update mend._run s set pass = 'cooled', bookmark = null where s.run_id = run;
    end if;
    select array_agg(t.task_id), array_agg(t.key), array_agg(t.org) into task_ids, keys, orgs
    from unnest(ids) u (task_id)
    join mend._task t on t.task_id = any (array[u.task_id]);
end;
$$;

-- Cancels the tasks in `gone`, whose rows have left the source, and leases those in `present` to the run. A task that
-- is half done becomes a dead letter instead, if its row is gone or has another version in `items`. The caller supplies
-- the ids, so tasks outside the run's queue and scope are ignored.
create or replace function mend._lease_or_close_items(
    run bigint, gone bigint[], present bigint[], items mend._item[] default null
)
returns mend.claimed[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    ours constant bigint[] := array(
        select t.task_id
        from unnest(gone || present) u (task_id)
        cross join lateral (
            select s.task_id from mend._task s
            where s.task_id = u.task_id and s.queue_id = r.queue_id
                and (s.state = 'waiting' or (s.state = 'dead' and s.task_id = any (gone)))
                and mend._covers(array[mend._scope_key(r.org, r.site)], s.org, s.site)
            for update skip locked
        ) t);
    to_lease constant bigint[] := mend._without(ours, gone);
    to_close constant bigint[] := mend._without(ours, to_lease);
    kept bigint[] := array[]::bigint[];
    now constant timestamptz := mend.now();
    item record;
begin
    for item in
        select t as task, x.why, x.version
        from (
            select unnest(to_close), 'row_left', null
            union all
            select e.unfinished_task_id, 'row_changed', e.version
            from mend._eligibility(r, items, null, now) e
            where e.eligibility = 'new' and e.unfinished_task_id = any (to_lease)
        ) x (task_id, why, version)
        join mend._task t on t.task_id = any (array[x.task_id])
    loop
        if mend._keep_if_half_done(q, item.task, item.why, item.version) then
            kept := kept || (item.task).task_id;
        end if;
    end loop;

    perform mend._close(mend._without(to_close, kept), 'cancelled', 'Its row left the source.');
    return array(select l from mend._lease(mend._without(to_lease, kept), null, q.lease, run) l);
end;
$$;

-- The waiting and dead tasks of a run's sweep, org and site. If there is no time to check them all, it returns a random
-- sample, so that successive calls reach every one.
create or replace function mend._idle_items(run bigint) returns mend._row_keys
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
begin
    return (
        select row(array_agg(t.task_id), array_agg(t.key), array_agg(t.org))::mend._row_keys
        from (
            select s.task_id, s.key, s.org from mend._task s
            where s.queue_id = r.queue_id and s.key is not null and s.closed_at is null
                and s.state in ('waiting', 'dead') and (s.org, s.site) is not distinct from (r.org, r.site)
            order by random()
            limit mend._items_before(mend._stop_at(null), '30 us', most => 2147483647)
        ) t
    );
end;
$$;

-- Makes and leases tasks for up to `wanted` rows of a batch of the source, taking the rows whose eligibility equals the
-- run's pass. Moves the run's bookmark past the rows that it has dealt with, or to the next pass after the last batch.
-- `is_held` says that a gate refused a row. That becomes the run's stop reason only if the call of next_items has
-- nothing to return, neither from here nor from earlier (`has_items`).
create or replace function mend._hand_out(
    run bigint,
    items mend._item[],
    wanted integer,
    is_last_batch boolean,
    has_items boolean,
    out handed mend.claimed[],
    out pass text,
    out bookmark text[],
    out is_held boolean
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    -- With variables as its arguments, mend._eligibility is inlined, and so is not planned anew in each call.
    cooldown constant interval := (mend._policy_for(q, null, null, r.org, r.site)).delay;
    now constant timestamptz := mend.now();
    gates mend._gate[];
    capacity mend._capacity;
    eligible record;
    keys text[];
    taken integer := 0;
    last_seen mend._item;
begin
    pass := r.pass;
    bookmark := r.bookmark;

    select
        count(*)::integer as total, array_agg(s.key) as keys, array_agg(s.version) as versions,
        array_agg(s.ordinal::integer) as ordinals, array_agg(s.unfinished_task_id) as unfinished_task_ids
    into eligible
    from (
        select * from mend._eligibility(r, items, cooldown, now) x where x.eligibility = r.pass limit wanted
    ) s;

    -- The gates are asked only if some row is eligible, so a run with nothing left to do is not reported as held.
    if eligible.total > 0 then
        gates := mend._gates(q, r.org, r.site, '{""}', false);
        capacity := mend._capacity(gates, eligible.total);
        taken := capacity.slots;
    end if;
    is_held := taken < eligible.total;

    if taken > 0 then
        keys := mend._make_way(
            q, r, eligible.keys[1:taken], eligible.versions[1:taken], eligible.unfinished_task_ids[1:taken]);
        handed := array(select l from mend._insert_leased(q, (r.org, r.site), run, keys, eligible.versions[1:taken]) l);
        perform mend._pass_gates(gates, array(select h.task_id from unnest(handed) h));
    end if;

    if is_held then
        if not has_items and coalesce(cardinality(handed), 0) = 0 then
            perform mend._note_hold(run, capacity);
        end if;
        -- Stop just before the first refused row, so that the next call reads it again.
        last_seen := items[eligible.ordinals[taken + 1] - 1];
        if last_seen.key is null then
            return;
        end if;
    elsif taken = wanted and eligible.ordinals[taken] < cardinality(items) then
        last_seen := items[eligible.ordinals[taken]];
    elsif not is_last_batch then
        last_seen := items[cardinality(items)];
    else
        pass := case r.pass when 'new' then 'due' else 'new' end;
    end if;
    bookmark := case when last_seen.key is not null then array[last_seen.sort_value, last_seen.key] end;
    update mend._run s set pass = _hand_out.pass, bookmark = _hand_out.bookmark where s.run_id = run;
end;
$$;

-- Records on a run which gate is holding it and when to ask again, for `run_wait` and `run_stats`.
create or replace function mend._note_hold(run bigint, capacity mend._capacity) returns void
language plpgsql as $$
begin
    update mend._run s
    set stop_reason = case (capacity.gate).kind
            when 'circuit' then 'breaker' when 'pause' then 'paused' else 'limit' end,
        resumes_at = capacity.opens_at, held_by = (capacity.gate).id, held_since = coalesce(s.held_since, mend.now())
    where s.run_id = run;
end;
$$;

-- Returns the items just handed out, each with its source row as the payload, after stamping the rows and recording
-- their versions. The payload is not stored, since a role that may read tasks may have no right to read the source.
create or replace function mend._with_rows(run bigint, s mend._source, handed mend.claimed[]) returns setof mend.claimed
language plpgsql as $$
declare
    keys constant text[] := array(select h.key from unnest(handed) h);
    org constant text := (handed[1]).org;
    source_rows jsonb := jsonb_build_object();
    versions jsonb;
begin
    if s.attempted_at_column is not null then
        source_rows := mend._stamp_rows(s, org, keys);
    end if;
    -- Stamping returns the rows that it wrote, but skips locked ones.
    if not source_rows ?& keys then
        source_rows := source_rows || coalesce(mend._read_by_key(s, org, keys, whole_row => true), '{}');
    end if;
    if s.version_column is not null then
        versions := mend._read_by_key(s, org, keys, whole_row => false);
        perform mend._note_versions(run, array_agg(h.task_id), array_agg(versions ->> h.key))
        from unnest(handed) h
        where versions ? h.key;
    end if;

    return query
    select h.task_id, h.token, h.key, source_rows -> h.key, h.attempt, h.checkpoints, h.org, h.site, h.lease
    from unnest(handed) h;
end;
$$;

-- Counts the rows that a run cannot pay for, from the top of the source or from `bookmark`. Returns null when it is
-- done, or the bookmark that it had reached at `ends_at`. With no end in time, it reads the source in one statement.
create or replace function mend._count_skipped(
    run bigint, s mend._source, for_org text, bookmark text[], ends_at timestamptz
) returns text[]
language plpgsql as $$
declare
    pace interval := interval '200 us';
    began_at timestamptz;
    size integer;
    batch mend._item[];
begin
    loop
        began_at := clock_timestamp();
        size := case when isfinite(ends_at) then mend._items_before(ends_at, pace) end;
        batch := mend._read_items(s, for_org, bookmark, size);
        perform mend._note_skipped(run, batch, 0, is_continued => bookmark is not null);
        bookmark := case when cardinality(batch) = size then array[(batch[size]).sort_value, (batch[size]).key] end;
        exit when bookmark is null or clock_timestamp() >= ends_at;
        pace := (clock_timestamp() - began_at) / size;
    end loop;
    return bookmark;
end;
$$;

-- Updates a run's skipped_budget, the number of eligible rows that it could not pay for. Given the source's `items`, it
-- counts afresh, or adds them to a count that `is_continued`. Reading those at every call would make a run quadratic,
-- so with null `items` it subtracts the number `handed` out since.
create or replace function mend._note_skipped(
    run bigint, items mend._item[], handed integer, is_continued boolean default false
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    cooldown constant interval := (mend._policy_for(mend._queue_by_id(r.queue_id), null, null, r.org, r.site)).delay;
    left_over constant bigint := case
        when items is null then greatest(r.skipped_budget - greatest(handed, 0), 0)
        else (select count(s.eligibility) from mend._eligibility(r, items, cooldown, mend.now()) s)
            + case when is_continued then r.skipped_budget else 0 end
    end;
begin
    update mend._run s
    set skipped_budget = left_over, stop_reason = coalesce(s.stop_reason, case when left_over > 0 then 'budget' end)
    where s.run_id = run;
end;
$$;
