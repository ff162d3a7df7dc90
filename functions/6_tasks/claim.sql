-- Leases due tasks to workers, and renews or releases those leases. mend.claim first tries a fast path of one
-- statement, mend._lease_due. If a gate or a crash suspect is in the way, or the fast path comes up short,
-- mend._claim_rest takes the general path through mend._admit (5_engine/admit.sql), which also expires overdue
-- tasks. The worker then reports the outcome through report.sql.

create or replace function mend.claim(
    queue text,
    max_tasks integer default 1,
    worker text default null,
    lease interval default null
) returns setof mend.claimed
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    now constant timestamptz := mend.now();
    fast record;
    leased integer;
    q mend._queue;
begin
    if lease is not null or max_tasks is distinct from 1 then
        lease := mend._duration(lease, 'lease', '1 ms');
        max_tasks := mend._lease_size(max_tasks, 'max_tasks');
    end if;

    select s.queue_id, coalesce(claim.lease, s.lease) as lease, s.gated into fast
    from mend._fast_queue(queue) s;
    q := fast.gated;
    if (case when q.has_gates then mend._is_clear(q) else found end) then
        return query
        select * from mend._lease_due(
            fast.queue_id, max_tasks, mend._scan_start(fast.queue_id), now, left(worker, 200), fast.lease);
        get diagnostics leased = row_count;
    end if;
    if leased is distinct from max_tasks then
        return query select * from mend._claim_rest(queue, fast.queue_id, q, max_tasks, leased, worker, lease);
    elsif mend.now() >= now + interval '1 ms' then
        perform mend._hint_after_slow_claim(fast.queue_id);
    end if;
end;
$$;

comment on function mend.claim is
'Leases up to `max_tasks` due tasks, longest due first. Commit before you start on them. A lease that has '
'run out counts as a failed attempt, whether or not a poller runs. That task''s retry is then claimed alone, and '
'never by a `worker` that is running another such retry. Role: worker.';

-- The queue of this name, if the caller may surely work on all of it and it has no crash suspect. Its whole row is read
-- only if it has gates, as `gated`.
create or replace function mend._fast_queue(queue text)
returns table (queue_id bigint, lease interval, gated mend._queue)
language sql stable as $$
    select s.queue_id, s.lease, case when s.has_gates then s end from mend._queue as s
    where s.name = queue and s.kind = 'tasks' and mend._surely_may_work(s.org, s.site)
        and not exists (select from mend._crash_suspect as x where x.queue_id = s.queue_id);
$$;

-- The general path of a claim. `fast_id` and `q` are what mend._fast_queue gave, and `leased` is what the fast path
-- took, or null if it was not tried.
create or replace function mend._claim_rest(
    queue text, fast_id bigint, q mend._queue, wanted integer, leased integer, worker text, lease interval
)
returns setof mend.claimed
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    scopes text[] := array[''];
begin
    -- A fast path that came up short is whole unless it has passed a due task, which may need the watchdog.
    if leased is null or mend._scan_hint(fast_id) is not null
        or mend._first_due(fast_id, '-infinity', now) is not null
    then
        if q.has_gates is not true then
            scopes := mend._scopes('worker');
            q := mend._queue_within(queue, 'worker', scopes);
            perform mend._require_kind(q, 'tasks');
        end if;
        return query
        select * from mend._lease_isolated(
            q, wanted - coalesce(leased, 0), scopes, left(worker, 200), coalesce(lease, q.lease),
            may_take_suspect => coalesce(leased, 0) = 0);
    end if;
    if mend.now() >= now + interval '1 ms' then
        perform mend._hint_after_slow_claim(coalesce(q.queue_id, fast_id));
    end if;
end;
$$;

-- The answer comes from a setting that mend._admit makes for the rest of the transaction, so the fast path pays nothing
-- for it. A notification would not reach a worker that cannot LISTEN.
create or replace function mend.should_claim_again() returns boolean
language sql stable as $$
    select coalesce(current_setting('mend.claim_again', true) = 'on', false);
$$;

comment on function mend.should_claim_again is
'Whether a `claim` in this transaction may have left due tasks behind, to keep the retry of a crashed task apart or '
'because its time ran out. If so, claim again at once, and again when the claimed tasks end. Select it beside the '
'columns of `claim`, with an outer join to have the answer when there is no row.';

create or replace function mend.heartbeat(task_id bigint, token bigint, lease interval default null) returns timestamptz
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._note_no_progress(array[task_id]);
    return mend._renew_lease(task_id, coalesce(mend._duration(lease, 'lease', '1 ms'), t.lease));
end;
$$;

comment on function mend.heartbeat is
'Renews a lease, for `lease` or as long as before, and returns when it now ends. Role: worker.';

create or replace function mend.heartbeat_many(task_ids bigint[], tokens bigint[], lease interval default null)
returns table (task_id bigint, state text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    length constant interval := mend._duration(lease, 'lease', '1 ms');
    busy constant bigint[] := mend._try_lock(task_ids, for_report => false);
    batch record;
    renewed bigint[];
begin
    for batch in select * from mend._lock_leases(task_ids, tokens, skipped => busy) loop
        perform mend._note_no_progress(batch.task_ids);
        perform mend._renew_lease(t.task_id, coalesce(length, t.lease))
        from mend._task t where t.task_id = any (batch.task_ids);
        renewed := renewed || batch.task_ids;
    end loop;
    if busy <> '{}' then
        renewed := renewed || (
            select mend._renew_later(array_agg(u.id), array_agg(u.token), length)
            from unnest(task_ids, tokens) u (id, token) where u.id = any (busy));
    end if;

    return query
    select u.id, case when u.id in (select unnest(renewed)) then 'running' else 'lease_lost' end
    from unnest(task_ids) u (id);
end;
$$;

comment on function mend.heartbeat_many is
'`heartbeat` for up to 10,000 tasks. It waits for none that another transaction has locked, and keeps their leases '
'too. Returns a row for each, in order: `running`, or `lease_lost` for one whose token is old. Role: worker.';

create or replace function mend.try_lock(task_ids bigint[]) returns setof bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    busy constant bigint[] := mend._try_lock(task_ids, for_report => true);
begin
    return query select u.id from unnest(task_ids) u (id) where u.id <> all (busy);
end;
$$;

comment on function mend.try_lock is
'Locks tasks until the transaction ends, and returns their ids, without those that another transaction has locked. So '
'`select from mend.try_lock(array[7]) id, mend.complete(id, ...)` gives no row where `complete` would wait. '
'Role: worker.';

create or replace function mend.release(task_ids bigint[], tokens bigint[]) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    batch record;
    released integer := 0;
begin
    for batch in select * from mend._lock_leases(task_ids, tokens) loop
        perform mend._revoke_leases(batch.task_ids, only_in_step => true);
        perform mend._defer(mend._queue_by_id(batch.queue_id), batch.task_ids, mend.now());
        perform mend._note_no_progress(batch.task_ids);
        released := released + cardinality(batch.task_ids);
    end loop;
    perform mend._end_revoked_leases(task_ids, tokens, mend._scopes('worker'));
    return released;
end;
$$;

comment on function mend.release is
'Gives back leased tasks or items that were not started, due at once and with no attempt or budget spent. '
'Returns how many were still the caller''s. For a task that was cancelled under its worker, it frees the slots of its '
'limits. Role: worker.';
