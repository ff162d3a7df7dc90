-- An attempt has reported that a step of a locked task failed, so as far as that attempt goes it did not happen.
-- But a call that got no answer may have gone through, which matters if the step would have to be undone.
create or replace function mend._step_failed(t mend._task, token bigint, name text, e mend._report, class text)
returns void
language plpgsql as $$
declare
    said constant text := concat_ws(' ', e.error_type, e.code, e.message);
    never_sent constant text := '(?i)(connect|pool).?timeout|connection refused|econnrefused|enotfound';
    cut_off constant text :=
        '(?i)connection.?(reset|aborted)|econnreset|reset by peer|broken.?pipe|hang up|unexpected.?eof|ssl.?eof'
        '|disconnected|closed (the )?connection|incomplete.?read|(read|write)error|fetch failed|bad gateway';
    doubt mend._doubt;
begin
    update mend._doubt d
    set tokens = array_remove(d.tokens, token),
        is_unanswered = d.is_unanswered or mend._undo_queue(t, name) is not null
            and said !~ never_sent and (class = 'timeout' or class in ('transient', 'unknown') and said ~ cut_off)
    where d.task_id = t.task_id and d.step = name and token = any (d.tokens)
    returning * into doubt;

    if doubt.tokens = '{}' and not doubt.is_unanswered then
        perform mend._end_doubt(t, name, 'Its worker reported that the step failed.');
    end if;
end;
$$;

-- The outcome of a step of a locked task is now known, so nobody need be asked about it.
create or replace function mend._end_doubt(t mend._task, name text, why text) returns void
language plpgsql as $$
declare
    placeholder bigint;
begin
    delete from mend._doubt d where d.task_id = t.task_id and d.step = name returning d.placeholder_id into placeholder;
    if found and t.state = 'dead' then
        perform mend._annotate(array[t.task_id], mend._note_on_steps(t.task_id, nullif(t.begun_step, name)));
    elsif placeholder is not null then
        -- Waiting for it would break the lock order. Whoever has it is most likely resolving it.
        perform mend._close(
            array(select s.task_id from mend._task s where s.task_id = placeholder and s.state = 'dead'
                for update skip locked),
            'resolved', why);
    end if;
end;
$$;

-- Locked tasks are about to close. What they leave in doubt will be told to a person, once a worker that may still be
-- in the step has had a while to report it.
create or replace function mend._schedule_doubts(ids bigint[], is_success boolean) returns void
language plpgsql as $$
begin
    if not is_success then
        delete from mend._doubt d where d.placeholder_id = any (ids);
    end if;
    perform from mend._doubt d where d.task_id = any (ids) limit 1;
    if not found then
        return;
    end if;

    -- A success answers for the step that it ends in. One that the handler went past matters only if it has an undo.
    delete from mend._doubt d
    where is_success and d.task_id = any (ids) and (
        select t.token = any (d.tokens) or mend._undo_queue(t, d.step) is null
        from mend._task t where t.task_id = d.task_id);
    update mend._doubt d
    set escalate_at = mend.now() + (select least(t.lease, '10 minutes') from mend._task t where t.task_id = d.task_id)
    where d.task_id = any (ids);
end;
$$;

-- Makes a dead letter for each step that a closed task has left in doubt, and returns how many. It only stands in for
-- that task, so that an incident holds the question until a person answers it.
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
