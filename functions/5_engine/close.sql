-- Ends a task as a success, a cancellation or a dead letter, and updates whatever depended on it. That may be its
-- incident, its steps in doubt, or a parent that is waiting for it as an undo or recovery. A dead letter is still open,
-- until a person redrives or resolves it. On the failure path, mend._give_up (fail.sql) calls mend._dead_letter, which
-- goes on to mend._join_incidents (incidents.sql).

-- Makes locked tasks dead letters and puts them in incidents, which alerts a person if the incident is new. If one of
-- them is an undo or a recovery, mend._child_ended passes that on to its parent.
create or replace function mend._dead_letter(q mend._queue, ids bigint[], why text default null) returns void
language plpgsql as $$
declare
    children constant bigint[] := mend._set_dead(ids, why);
begin
    perform mend._join_incidents(q, ids);
    perform mend._child_ended(c) from unnest(children) c;
end;
$$;

-- Closes the open task of a key as succeeded, and returns whether there was one. Usually there is none, since work that
-- is reported by key gets a task only when it fails.
create or replace function mend._succeed_by_key(q mend._queue, scope mend._scope, for_key text)
returns boolean
language plpgsql as $$
declare
    t constant mend._task := mend._lock_key(q, scope, for_key, or_create => false);
begin
    if t.task_id is null then
        perform mend._count_row_successes(q, scope.org, scope.site, null, 1);
        return false;
    end if;

    if t.site is distinct from scope.site then
        perform mend._scope_for('worker', t.org, t.site);
    end if;
    if t.state = 'compensating' then
        perform mend._wrong_state(
            format('task %s is being compensated', t.task_id), 'Wait for its undo tasks; see mend.compensations.');
    end if;
    -- A task that nobody is running has stopped half way, and whoever did its work instead may not know that.
    perform mend._warn_of_steps_to_undo(array[t.task_id]) where t.checkpoints > 0 and t.token is null;
    perform mend._succeed(q, array[t.task_id]);
    return true;
end;
$$;

-- Closes locked tasks as succeeded, and counts them toward their run, breakers and retry budgets.
create or replace function mend._succeed(
    q mend._queue,
    ids bigint[],
    results jsonb[] default null,
    costs numeric[] default null
) returns void
language plpgsql as $$
declare
    is_counted boolean;
begin
    if costs is not null or (mend._kind(q)).has_runs then
        perform mend._charge(ids, costs, is_success => true);
    end if;
    if q.has_breakers and not (q.has_retry_budgets or q.has_narrow_bindings) and q.kind = 'tasks' then
        select mend._count_if_closed(q.breaker_id, min(t.org), count(*)::integer) into is_counted
        from mend._task t where t.task_id = any (ids)
        having count(*) > 0 and (count(t.org) = 0 or count(t.org) = count(*) and min(t.org) = max(t.org));
    end if;
    if (q.has_breakers or q.has_retry_budgets) and is_counted is not true then
        perform mend._count_calls(q, array(
            select row(
                t.org, t.site,
                -- A step whose error the handler caught is no success for its breaker.
                case when t.begun_step is null or t.begun_step in (select mend._running_steps(t.task_id, t.token))
                    then t.step end,
                null, t.probing, null, t.class = 'unknown', null,
                t.probing is not null and t.is_credited
            )::mend._call
            from mend._task t where t.task_id = any (ids)));
    end if;
    perform mend._close(ids, 'succeeded', null, results);
end;
$$;

-- Counts the tasks that a fast path has closed toward their breakers and retry budgets.
create or replace function mend._count_plain_successes(ids bigint[], breaker bigint, for_org text) returns void
language plpgsql as $$
begin
    if mend._count_if_closed(breaker, for_org, cardinality(ids)) then
        return;
    end if;
    perform mend._count_call(mend._queue_by_id(t.queue_id), t.org, t.site, n => count(*)::integer)
    from mend._task t where t.task_id = any (ids)
    group by t.queue_id, t.org, t.site;
end;
$$;

-- Cancels a locked, open task. It closes now or, if it has steps to undo, once the last undo has ended.
create or replace function mend._cancel(t mend._task, why text, cost numeric default null) returns void
language plpgsql as $$
begin
    why := mend._clean(why, 8192);
    -- With no cost given, a leased item of a run may still have cost money, so it is charged as when its lease expires.
    if cost is not null or t.run_id is not null and t.token is not null then
        perform mend._charge(array[t.task_id], array[cost], is_success => null, is_pending => cost is null);
    end if;
    perform mend._revoke_leases(array[t.task_id], only_in_step => false);
    update mend._task s set stop_reason = 'cancelled', note = why where s.task_id = t.task_id;
    if t.state = 'compensating' then
        return;
    end if;

    perform mend._call_off_recovery(t);
    if not mend._start_compensation(t) then
        perform mend._close(array[t.task_id], 'cancelled', why);
    end if;
end;
$$;

-- Closes locked tasks. It also cancels their recoveries, moves on the parents that were waiting for them, and closes
-- the incidents that they leave empty. `results` runs parallel to `ids`.
create or replace function mend._close(
    ids bigint[],
    final_state text,
    final_note text default null,
    results jsonb[] default null
) returns void
language plpgsql as $$
declare
    closed record;
    t mend._task;
begin
    perform mend._schedule_doubts(ids, final_state = 'succeeded');
    if final_state <> 'succeeded' then
        perform mend._revoke_leases(ids, only_in_step => false);
    end if;
    closed := mend._set_closed(ids, final_state, final_note, results);
    if closed.relatives is not null then
        for t in select * from mend._task s where s.task_id = any (closed.relatives) order by s.parent_id desc loop
            perform mend._call_off_recovery(t), mend._child_ended(t.task_id);
        end loop;
    end if;
    if closed.incidents is not null then
        perform mend._close_empty_incidents(closed.incidents);
    end if;
end;
$$;
