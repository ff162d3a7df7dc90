-- The calls by which a worker reports how an attempt ended, such as mend.complete and mend.fail. Most name the task by
-- its id and lease token; mend.report_failure and mend.report_success name it by key, for work that was not claimed
-- from pg_mend. Each checks its arguments and the caller, and leaves the rest to 5_engine. A failure goes on to
-- mend._fail_one or mend._fail in 5_engine/fail.sql. A success goes on to mend._succeed in 5_engine/close.sql, unless
-- it takes the fast path.

create or replace function mend.complete(
    task_id bigint, token bigint, result jsonb default null, cost numeric default null
)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    done record;
    t mend._task;
begin
    -- See "Fast paths" in docs/CONTRIBUTING.md.
    if cost is null then
        done := mend._complete_one(task_id, token, mend._document(result, 'result'));
        if done.breaker is not null then
            perform mend._count_plain_successes(array[task_id], done.breaker, done.org);
        end if;
        if done.is_closed then
            return;
        end if;
    end if;

    t := mend._lock_lease(task_id, token);
    perform mend._succeed(
        mend._queue_by_id(t.queue_id), array[task_id], array[mend._document(result, 'result')],
        case when cost is not null then array[mend._amount(cost, 'cost')] end);
end;
$$;

comment on function mend.complete is
'Closes a leased task as `succeeded`. In a run, `cost` settles the item''s reservation; left out, it is '
'the run''s `item_cost`. Role: worker.';

create or replace function mend.fail(
    task_id bigint,
    token bigint,
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    traceback text default null,
    cost numeric default null
) returns mend.outcome
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
    q constant mend._queue := mend._queue_by_id(t.queue_id);
begin
    return mend._fail_one(q, t, mend._error(
        q, task_id, message, error_type, code, http_status, retry_after, class, step, traceback, cost));
end;
$$;

comment on function mend.fail is
'Records that a leased attempt failed, and decides what happens next. `class` overrides the classifier, '
'`retry_after` is a lower bound on the wait, and `step` defaults to the step begun. In a run, `cost` is '
'what the failed work cost; left out, nothing. Role: worker.';

create or replace function mend.report_exit(
    task_id bigint,
    token bigint,
    message text,
    error_type text default null,
    traceback text default null,
    cost numeric default null
) returns mend.outcome
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
    q constant mend._queue := mend._queue_by_id(t.queue_id);
begin
    -- The class is given, since a message that read as `transient` would have the task revived as an outage's victim.
    return (mend._fail(q, array[mend._error(
        q, task_id, message, error_type, class => 'unknown', traceback => traceback, cost => cost, origin => 'exit'
    )]))[1];
end;
$$;

comment on function mend.report_exit is
'`fail` for a task whose handler made its worker exit. It spends an attempt, has the class `unknown` and counts toward '
'no breaker. A step that was under way stays in doubt. Role: worker.';

create or replace function mend.defer(task_id bigint, token bigint, delay interval, cost numeric default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._require(delay is not null, 'delay', delay, 'an interval');
    if cost is not null then
        perform mend._charge(array[task_id], array[mend._amount(cost, 'cost')], is_success => null);
    end if;
    -- The current step is the one that defers. Any that is running beside it keeps its slots.
    if t.step is not null then
        perform mend._note_step_ended(t, token, t.begun_step);
    end if;
    perform mend._revoke_leases(array[task_id], only_in_step => true);
    perform mend._defer(
        mend._queue_by_id(t.queue_id), array[task_id], mend.now() + mend._duration(delay, 'delay'), has_tried => true);
    perform mend._note_no_progress(array[task_id]);
end;
$$;

comment on function mend.defer is
'Gives a leased task back, to be due after `delay`. It is not a failure and spends no attempt, and `max_age` '
'counts afresh from the next failure. `cost` is what the attempt cost; left out, nothing. Role: worker.';

create or replace function mend.decline(
    task_id bigint, token bigint, reason text default null, cost numeric default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    -- A "no" from inside a step is that step's refusal.
    perform mend._step_failed(
        t, token, t.begun_step, mend._error(mend._queue_by_id(t.queue_id), task_id, null, class => 'permanent'))
    where t.step is not null;
    perform mend._note_step_ended(t, token, t.begun_step) where t.step is not null;
    perform mend._cancel(t, reason, mend._amount(cost, 'cost'));
    perform mend._end_revoked_leases(array[task_id], array[token], '{""}');
end;
$$;

comment on function mend.decline is
'Ends a leased task with a "no" that is not a fault, such as a refused loan. Its steps are undone, it closes as '
'`cancelled`, and nobody is alerted. `cost` is what the attempt cost; left out, a run pays its estimate. '
'Role: worker.';

create or replace function mend.complete_many(
    task_ids bigint[], tokens bigint[], results jsonb[] default null, costs numeric[] default null
) returns table (task_id bigint, state text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    batch record;
    done boolean[] := array_fill(false, array[least(coalesce(cardinality(task_ids), 0), 10000)]);
    place integer;
begin
    for batch in
        select * from mend._lock_leases(
            task_ids, tokens, array[mend._array_length(results, 'results'), mend._array_length(costs, 'costs')])
    loop
        perform mend._check_documents(results, 'a result');
        perform mend._succeed(
            mend._queue_by_id(batch.queue_id), batch.task_ids,
            case when results is not null then mend._elements_at(results, batch.places) end,
            case when costs is not null
                then array(select mend._amount(c, 'cost') from unnest(mend._elements_at(costs, batch.places)) c)
            end);
        foreach place in array batch.places loop
            done[place] := true;
        end loop;
    end loop;
    if false = any (done) then
        perform mend._end_revoked_leases(task_ids, tokens, mend._scopes('worker'));
    end if;

    return query
    select u.id, case when u.is_done then 'succeeded' else 'lease_lost' end
    from unnest(task_ids, done) u (id, is_done);
end;
$$;

comment on function mend.complete_many is
'`complete` for up to 10,000 tasks. Returns a row for each, in order: `succeeded`, or `lease_lost` for '
'one whose token is old, which does not stop the others. Role: worker.';

create or replace function mend.fail_many(
    task_ids bigint[],
    tokens bigint[],
    messages text[],
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    costs numeric[] default null
) returns setof mend.outcome
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    size constant integer[] := array[least(coalesce(cardinality(task_ids), 0), 10000)];
begin
    perform mend._check_batch(
        task_ids, tokens, array[mend._array_length(messages, 'messages'), mend._array_length(costs, 'costs')]);
    return query
    select * from mend._fail_leased(
        task_ids, tokens, messages, array_fill(error_type, size), null, array_fill(code, size),
        array_fill(http_status, size), array_fill(retry_after, size), array_fill(class, size), array_fill(step, size),
        costs, skipped => null);
end;
$$;

comment on function mend.fail_many is
'`fail` for up to 10,000 tasks; the other details of the error apply to all. Returns an outcome for each, '
'in order. One whose token is old has the state `lease_lost`, and does not stop the others. Role: worker.';

create or replace function mend.report_failure(
    queue text,
    key text,
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    traceback text default null,
    payload jsonb default null,
    title text default null,
    owner text default null,
    org text default null,
    site text default null
) returns mend.outcome
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    e mend._report;
begin
    if key is null then
        perform mend._require(false, 'key', key, 'text that names the work, such as its id');
    end if;
    e := mend._error(
        q, null, message, error_type, code, http_status, retry_after, null, step, traceback,
        origin => case when not (mend._kind(q)).leases then 'report' end);
    -- The class is checked here because mend._error would take the org from the task, which may not exist yet.
    e.class := mend._class(q, scope, class);
    return mend._report_by_key(q, scope, mend._key(key), e, mend._document(payload, 'payload'), title, owner);
end;
$$;

comment on function mend.report_failure is
'Records one failed attempt of the work that `key` names, and decides what happens next. `class` '
'overrides the classifier, and `retry_after` is a lower bound on the wait. If the queue has a watched or attached '
'table, `poll` requeues the row; otherwise the retry comes from `claim`. Role: worker.';

create or replace function mend.report_success(
    queue text,
    key text,
    org text default null,
    site text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    if key is null then
        perform mend._require(false, 'key', key, 'text that names the work, such as its id');
    end if;
    return mend._succeed_by_key(q, scope, mend._key(key));
end;
$$;

comment on function mend.report_success is
'Closes the key''s open task as `succeeded`, and returns whether there was one. Either way it counts '
'toward the queue''s breaker and retry budget. Role: worker.';

-- Fails a batch of leased tasks, but for those that are `skipped`, and returns an outcome for each of the others.
create or replace function mend._fail_leased(
    ids bigint[], tokens bigint[], messages text[], error_types text[], tracebacks text[], codes text[],
    http_statuses integer[], retry_afters interval[], classes text[], steps text[], costs numeric[], skipped bigint[]
)
returns setof mend.outcome
language plpgsql as $$
declare
    batch record;
    q mend._queue;
    outcomes mend.outcome[];
    places integer[];
begin
    for batch in select * from mend._lock_leases(ids, tokens, skipped => skipped) loop
        q := mend._queue_by_id(batch.queue_id);
        places := places || batch.places;
        outcomes := outcomes || mend._fail(q, array(
            select mend._error(
                q, u.task_id, u.message, u.error_type, u.code, u.http_status, u.retry_after, u.class, u.step,
                u.traceback, u.cost)
            from unnest(
                ids, messages, error_types, tracebacks, codes, http_statuses, retry_afters, classes, steps, costs
            ) with ordinality u (
                task_id, message, error_type, traceback, code, http_status, retry_after, class, step, cost, place)
            where u.place in (select unnest(batch.places))
        ));
    end loop;
    if cardinality(places) is distinct from cardinality(ids) then
        perform mend._end_revoked_leases(ids, tokens, mend._scopes('worker'));
    end if;

    return query
    select u.task_id, coalesce(o.state, 'lease_lost'), o.class, o.attempt, o.retry_at, o.escalation_level
    from unnest(ids) with ordinality u (task_id, place)
    left join unnest(outcomes) o on o.task_id = u.task_id and u.place in (select unnest(places))
    where (u.task_id in (select unnest(skipped))) is not true
    order by u.place;
end;
$$;
