-- Leases due tasks to workers, and renews or releases those leases. mend.claim first tries a fast path of one
-- statement, mend._lease_due. If a gate or a crash suspect is in the way, or the fast path comes up short,
-- mend._lease_isolated takes the general path through mend._admit (5_engine/admit.sql), which also expires overdue
-- tasks. The worker then reports the outcome through report.sql.

create or replace function mend.claim(
    queue text,
    max_tasks integer default 1,
    worker text default null,
    lease interval default null
) returns setof mend.claimed
language plpgsql
as $$
begin
    return query
    select e.task_id, e.token, e.key, e.payload, e.attempt, e.checkpoints, e.org, e.site, e.lease
    from mend.exchange(queue, max_tasks, worker, lease) e;
end;
$$;

comment on function mend.claim is
'Leases up to `max_tasks` due tasks, longest due first. Commit before you start on them. A lease that has '
'run out counts as a failed attempt, whether or not a poller runs. That task''s retry is then claimed alone, and '
'never by a `worker` that is running another such retry. Role: worker.';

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
