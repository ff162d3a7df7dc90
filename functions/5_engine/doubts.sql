-- Settles steps in doubt, which may or may not have happened, and brings those that stay unsettled to a person.
-- mend.begin_step writes a row of mend._doubt with the attempt's token, and a report that the step was done, or that it
-- was refused, deletes the row. A dead letter's doubts show in its note and its incident. A closed task can be in no
-- incident, so the poller makes a placeholder dead letter for each doubt that such a task leaves.

-- Records that the attempt with `token` saw a step of a locked task fail. The doubt ends once every attempt that began
-- the step has been refused. After any other error the call may have gone through, and a later refusal does not show
-- that it did not.
create or replace function mend._step_failed(t mend._task, token bigint, name text, e mend._report) returns void
language plpgsql as $$
declare
    doubt mend._doubt;
begin
    update mend._doubt d
    set tokens = array_remove(d.tokens, token), is_unanswered = d.is_unanswered or not mend._is_refusal(e)
    where d.task_id = t.task_id and d.step = name and token = any (d.tokens)
    returning * into doubt;

    if doubt.tokens = '{}' and not doubt.is_unanswered then
        perform mend._end_doubt(t, name, 'Its worker reported that the step was refused.');
    end if;
end;
$$;

-- Deletes the doubt about a step of a locked task, whose outcome is now known. It then rewrites the task's note if the
-- task is a dead letter, or else resolves the doubt's placeholder with `why` as its note.
create or replace function mend._end_doubt(t mend._task, name text, why text) returns void
language plpgsql as $$
declare
    placeholder bigint;
begin
    delete from mend._doubt d where d.task_id = t.task_id and d.step = name
    returning d.placeholder_id into placeholder;
    if found and t.state = 'dead' then
        perform mend._annotate(array[t.task_id], mend._note_on_steps(t.task_id, nullif(t.begun_step, name)));
    elsif placeholder is not null then
        -- Waiting for a locked placeholder would break "Lock order" in docs/CONTRIBUTING.md. Whoever has the lock is
        -- most likely resolving it.
        perform mend._close(
            array(select s.task_id from mend._task s where s.task_id = placeholder and s.state = 'dead'
                for update skip locked),
            'resolved', why);
    end if;
end;
$$;

-- For locked tasks that are about to close: sets when mend._escalate_doubts is to take up their steps in doubt. The
-- delay gives a worker that may still be in the step time to report it.
create or replace function mend._schedule_doubts(ids bigint[], is_success boolean) returns void
language plpgsql as $$
begin
    -- Closing a placeholder is a person's answer to its doubt.
    if not is_success then
        delete from mend._doubt d where d.placeholder_id = any (ids);
    else
        perform mend._doubt_stray_steps(ids);
    end if;
    perform from mend._doubt d where d.task_id = any (ids) limit 1;
    if not found then
        return;
    end if;

    -- A success stands for the report of a step that its own attempt is still in. It settles no other, since the
    -- handler may have caught the step's error or taken another path.
    delete from mend._doubt d
    where is_success and d.task_id = any (ids)
        and (select t.token = any (d.tokens) from mend._task t where t.task_id = d.task_id);
    update mend._doubt d
    set escalate_at = mend.now() + (select least(t.lease, '10 minutes') from mend._task t where t.task_id = d.task_id)
    where d.task_id = any (ids);
end;
$$;

-- For tasks that are succeeding: puts in doubt each saved step that the handler knew nothing of in the end. Either it
-- made a new call in place of that one, or it went on from the step's error, while an earlier attempt got through.
create or replace function mend._doubt_stray_steps(ids bigint[]) returns void
language plpgsql as $$
declare
    c record;
begin
    for c in
        select s.ctid, s.task_id, s.step from mend._step_call s
        where s.task_id = any (ids) and (s.error is not null or s.is_passed_over)
    loop
        insert into mend._doubt (task_id, queue_id, org, site, step, begun_at, idempotency_key, tokens, is_unanswered)
        select t.task_id, t.queue_id, t.org, t.site, x.step, x.saved_at, mend._idempotency_key(t, x.step), '{}', true
        from mend._checkpoint x, mend._task t
        where x.task_id = c.task_id and x.step = c.step and not x.is_wait and t.task_id = c.task_id
            and c.ctid = mend._latest_call(c.task_id, c.step)
        on conflict do nothing;
    end loop;
end;
$$;

-- A maintenance job of the poller: makes a placeholder dead letter for each step that a closed task has left in doubt,
-- and returns how many. The placeholder is failed at once, which puts it in an incident until a person resolves it.
create or replace function mend._escalate_doubts(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    d mend._doubt;
    t mend._task;
    q mend._queue;
    placeholder bigint;
    total integer := 0;
begin
    for d in
        select * from mend._doubt s
        where s.escalate_at <= now and s.placeholder_id is null and coalesce(s.queue_id = only_queue, true)
            and mend._covers(scopes, s.org, s.site)
        order by s.escalate_at
        limit max_rows
        for update skip locked
    loop
        select * into t from mend._task s where s.task_id = d.task_id;
        q := mend._queue_by_id(d.queue_id);
        placeholder := (mend._insert_tasks(q, (d.org, d.site), array[jsonb_build_object(
            'task_id', t.task_id, 'key', t.key, 'payload', coalesce(d.payload, t.payload), 'step', d.step,
            'idempotency_key', d.idempotency_key)], task_owner => t.owner, parent => t.task_id))[1];
        update mend._doubt s set placeholder_id = placeholder where s.task_id = d.task_id and s.step = d.step;

        perform mend._fail(q, array[mend._error(
            q, placeholder,
            format('step %s may have happened, and its task is %s', mend._step_base_name(d.step), t.state),
            class => 'permanent', step => d.step, origin => 'in_doubt')]);
        total := total + 1;
    end loop;
    return total;
end;
$$;
