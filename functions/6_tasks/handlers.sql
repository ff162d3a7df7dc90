-- Runs tasks inside the database, by calling the SQL functions that a queue names as its handlers. mend.work is a
-- worker written as a procedure: it uses the same public calls as any other worker, and commits between them. Handlers
-- run with the caller's rights and search path, so mend.work and the functions that call them are not SECURITY DEFINER.
-- A handler's exception goes to mend.fail (report.sql).

-- This is not SECURITY DEFINER, so that the names of the handlers are resolved with the caller's rights and search
-- path.
create or replace function mend.set_steps(
    queue text,
    steps text[],
    handlers text[],
    run_as text default null,
    reason text default null
) returns void
language plpgsql as $$
begin
    perform mend._save_steps(
        queue, steps, array(select mend._find_handler(coalesce(h, '')) from unnest(handlers) h), run_as, reason);
end;
$$;

comment on function mend.set_steps is
'Gives a queue SQL handlers for its steps, in order. `work` runs each in a transaction of its own, '
'together with its checkpoint. Empty arrays remove them. Role: admin.';

-- A procedure that commits can have neither SECURITY DEFINER nor a SET clause. Handlers run with the
-- login's own rights and search path.
create or replace procedure mend.work(queue text default null, time_limit interval default '1 minute')
language plpgsql as $$
declare
    ends_at constant timestamptz := mend.now() + mend._duration(coalesce(time_limit, '1 minute'), 'time_limit');
    -- A handler that statement_timeout cancels costs its task an attempt, so none is begun late in the call.
    last_start_at constant timestamptz := mend._stop_at(time_limit => null);
    served record;
    t mend.claimed;
    was_cut_short boolean;
    action text;
    next text;
    ran record;
    saved_session jsonb;
    -- The queues that the next round asks, or null for all.
    queues_to_ask text[];
    busy_queues text[];
    -- Idle queues are left out of the rounds. All queues are asked again after as many tasks as there were idle queues,
    -- or after a second.
    tasks_until_all integer;
    ask_all_at timestamptz;
begin
    perform mend._require_handlers(queue) where queue is not null;

    loop
        busy_queues := null;
        if queues_to_ask is null then
            tasks_until_all := 0;
            ask_all_at := clock_timestamp() + interval '1 second';
        end if;
        for served in
            select * from mend._check_in(
                'work', case when work.queue is null then queues_to_ask else array[work.queue] end)
            where current_user = session_user
        loop
            -- Committed first, so that a handler which takes the backend down still costs an attempt.
            select * into t from mend.claim(served.queue, 1, 'mend.work');
            was_cut_short := mend.should_claim_again();
            commit;
            if t.task_id is null and was_cut_short then
                if mend.now() >= ends_at or clock_timestamp() >= last_start_at then
                    return;
                end if;
                busy_queues := busy_queues || served.queue;
                continue;
            elsif t.task_id is null then
                tasks_until_all := tasks_until_all + (queues_to_ask is null)::integer;
                continue;
            end if;
            busy_queues := busy_queues || served.queue;
            tasks_until_all := tasks_until_all - 1;

            -- One transaction for each step, and one more for the task's own handler or its completion.
            for n in 1 .. cardinality(served.handlers) loop
                action := 'run';
                if served.steps[n] is not null then
                    exit when not mend._is_still_leased(t.task_id, t.token);
                    action := (mend.begin_db_step(t.task_id, t.token, served.steps[n])).action;
                    commit;
                end if;
                continue when action = 'skip';
                exit when action = 'wait';

                saved_session := coalesce(saved_session, mend.save_session());
                select * into ran from mend._run_handler(served.handlers[n], served.steps[n], t, saved_session);
                commit;
                next := ran.next;
                exit when next <> 'go_on';
                t.checkpoints := t.checkpoints || jsonb_build_object(served.steps[n], ran.result);
            end loop;

            if next = 'quit' or mend.now() >= ends_at or clock_timestamp() >= last_start_at then
                return;
            end if;
        end loop;
        exit when busy_queues is null and queues_to_ask is null;
        queues_to_ask := case when tasks_until_all > 0 and clock_timestamp() < ask_all_at then busy_queues end;
    end loop;
end;
$$;

comment on procedure mend.work is
'Runs the SQL handlers of due tasks, in one queue or in all that this login serves, until none is due or '
'`time_limit` or 60% of the `statement_timeout` has passed. It commits as it goes, so call it outside any transaction '
'block. Role: worker.';

-- The SECURITY DEFINER half of mend.set_steps: checks and stores the steps, whose handlers the caller has resolved.
create or replace function mend._save_steps(queue text, steps text[], handlers text[], run_as text, reason text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
    dropped record;
begin
    perform
        mend._require_kind(q, 'tasks'),
        mend._require(
            coalesce(cardinality(steps) = cardinality(handlers), false),
            'steps', steps::text, 'as many as the handlers'),
        mend._require(
            (select count(distinct s) from unnest(steps) s) = cardinality(steps),
            'steps', steps::text, 'distinct names');

    -- If one of the new steps is an old one renamed, the tasks that have done it would do it again.
    if exists (select unnest(steps) except select s.step from mend._step s where s.queue_id = q.queue_id) then
        for dropped in
            select c.step, count(*) as tasks
            from mend._task t
            cross join lateral (select * from mend._checkpoint x where x.task_id = t.task_id offset 0) c
            where t.queue_id = q.queue_id and t.closed_at is null and t.checkpoints > 0
                and coalesce(c.undo, 'skipped') = 'skipped' and c.step <> all (steps)
                and c.step in (select s.step from mend._step s where s.queue_id = q.queue_id)
            group by c.step order by c.step limit 1
        loop
            perform mend._wrong_state(
                format('step %L cannot be replaced: %s done it, and would run the new step too',
                    dropped.step, mend._pluralize(dropped.tasks, 'open task has', 'open tasks have')),
                'Keep the name and change only its handler, or wait for those tasks to close. '
                'If the new step is meant to run for them, add it in one call and remove the old one in another.');
        end loop;
    end if;

    update mend._queue s set run_as = mend._run_as(s, _save_steps.run_as) where s.queue_id = q.queue_id;
    delete from mend._step s where s.queue_id = q.queue_id;
    insert into mend._step (queue_id, position, step, handler)
    select q.queue_id, u.position, mend._name(u.step, 'step'), u.handler
    from unnest(steps, handlers) with ordinality u (step, handler, position);

    perform mend._log(
        'set_steps', q.name, (q.org, q.site), reason,
        jsonb_build_object('steps', steps, 'handlers', handlers, 'run_as', run_as));
end;
$$;

-- Checks a queue that `work` was asked for by name, so that a mistake is an error and not an idle worker.
create or replace function mend._require_handlers(queue text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scopes constant text[] := mend._scopes('worker');
begin
    if mend._served_by(mend._queue_within(queue, 'worker', scopes)) is distinct from 'work' then
        perform mend._wrong_state(
            format('queue %L has no SQL handler', queue),
            'Give it one with mend.create_queue or mend.set_steps.');
    end if;
    perform mend._served_queue(queue, scopes);
end;
$$;

-- Runs one handler, for a step or for the whole task, and records its outcome in the same transaction. The task stays
-- locked meanwhile, so however long the handler takes, nothing else runs the task or expires its lease. `next` is
-- 'go_on' to the next step, 'stop' for this task, or 'quit' because the call was cancelled.
-- Not for gateways: it calls the function that it is given.
create or replace function mend._run_handler(
    handler text, step text, t mend.claimed, saved_session jsonb, out next text, out result jsonb
)
language plpgsql as $$
declare
    detail text;
    context text;
begin
    next := 'stop';
    if not mend._is_still_leased(t.task_id, t.token) then
        return;
    end if;

    begin
        if handler is not null then
            result := mend._call_handler(handler, t);
            perform mend.restore_session(saved_session);
        end if;

        -- A handler that has the token may have deferred, failed or completed the task itself.
        if not mend._is_still_leased(t.task_id, t.token) then
            return;
        elsif step is null then
            perform mend.complete(t.task_id, t.token, result);
        else
            perform mend.checkpoint(t.task_id, t.token, step, result);
            -- Read back the stored result. If the handler called mend.sleep or mend.wait_for under its own step's name,
            -- that call's result was saved first and is the one that counts.
            result := (mend.begin_step(t.task_id, t.token, step)).result;
            next := 'go_on';
        end if;
    exception when others or query_canceled or assert_failure then
        get stacked diagnostics detail = pg_exception_detail, context = pg_exception_context;
        -- Advisory locks and prepared statements outlive the rollback.
        perform mend.restore_session(saved_session);
        perform mend.fail(
            t.task_id, t.token, sqlerrm, code => sqlstate, step => step,
            traceback => concat_ws(e'\n', nullif(detail, ''), context));
        -- statement_timeout fires once, so going on would leave the remaining handlers with no limit.
        next := case when sqlstate = '57014' then 'quit' else 'stop' end;
    end;
end;
$$;

-- Whether a token is still its task's current one. If so, the task is locked until the transaction ends.
create or replace function mend._is_still_leased(id bigint, given_token bigint) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    perform mend._lock_lease(id, given_token);
    return true;
exception when sqlstate 'MN001' then
    return false;
end;
$$;

-- Calls a handler with the caller's rights. One that takes a second argument gets the task's details too.
-- Not for gateways: it calls the function that it is given.
create or replace function mend._call_handler(handler text, t mend.claimed) returns jsonb
language plpgsql as $$
declare
    own_role constant text := current_setting('role');
    own_path constant text := current_setting('search_path');
    f pg_catalog.pg_proc;
    call text;
    result jsonb;
begin
    select * into f from pg_catalog.pg_proc p
    where p.oid = coalesce(to_regprocedure(handler || '(jsonb, jsonb)'), (handler || '(jsonb)')::text::regprocedure);

    call := format(
        '%s.%I(%s)', f.pronamespace::regnamespace, f.proname, case f.pronargs when 1 then '$1' else '$1, $2' end);
    if f.prorettype = 'void'::regtype then
        execute 'select ' || call using t.payload, to_jsonb(t) - 'payload';
    else
        execute format('select to_jsonb(%s)', call) into result using t.payload, to_jsonb(t) - 'payload';
    end if;

    -- A deferred constraint has to fail here, where it costs this task an attempt, and not at the commit.
    set constraints all immediate;

    -- If the handler changed the role or search path, restore them. With the handler's own, mend.restore_session
    -- might be out of reach.
    if pg_catalog.current_setting('role') <> own_role or pg_catalog.current_setting('search_path') <> own_path then
        perform pg_catalog.set_config('role', own_role, false), pg_catalog.set_config('search_path', own_path, false);
    end if;
    return result;
end;
$$;
