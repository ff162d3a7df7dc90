-- Keeps a sweep from repeating or forgetting the steps of a row that is half done. A new task has no checkpoints and
-- other idempotency keys. So a row whose task has not succeeded is dropped or started afresh only when each step has
-- been undone, or a person has closed a dead letter that names the row and the steps. Nothing here starts an undo,
-- since the row may have changed or left its source because of those very steps. The callers are in next_items.sql.

-- Ends the last tasks of rows that are about to be handed out, and returns `keys` with a null for each row that may not
-- start afresh now. `ids` has the task, or null if the row has none or it succeeded. The arrays run parallel.
create or replace function mend._make_way(q mend._queue, r mend._run, keys text[], versions text[], ids bigint[])
returns text[]
language plpgsql as $$
declare
    item record;
    t mend._task;
    steps text;
    outdated bigint[] := array[]::bigint[];
begin
    for item in
        select u.task_id, u.key, u.version, u.n::integer as n
        from unnest(ids, keys, versions) with ordinality u (task_id, key, version, n)
        where u.task_id is not null
    loop
        select * into t from mend._task s where s.task_id = item.task_id for update skip locked;
        if not found then
            -- The task has been pruned, or else another transaction is changing it and a later run must decide.
            select w.unreported_steps into steps from mend._swept_row w
            where w.queue_id = q.queue_id and w.org = coalesce(r.org, '') and w.key = mend._indexable(item.key)
                and w.task_id = item.task_id;
            continue when found and steps is null;
            perform mend._report_closed_row(q, r, item.task_id, item.key, item.version, steps) where steps is not null;
        elsif t.closed_at is not null then
            -- A step in doubt gets a placeholder from the poller, and an undo that fails is a dead letter itself.
            if not mend._has_unsettled_steps(t.task_id) then
                steps := mend._unreported_steps(t);
                continue when steps is null;
                perform mend._report_closed_row(q, r, t.task_id, t.key, item.version, steps);
            end if;
        elsif t.state in ('waiting', 'dead')
            and mend._covers(array[mend._scope_key(r.org, r.site)], t.org, t.site)
            and not mend._keep_if_half_done(q, t, 'row_changed', item.version)
        then
            outdated := outdated || t.task_id;
            continue;
        end if;
        keys[item.n] := null;
    end loop;

    perform mend._close(outdated, 'cancelled', 'Its row changed.') where outdated <> '{}';
    return keys;
end;
$$;

-- For a locked task that is waiting or dead, and whose row has changed or left: returns whether the task must stay
-- open. If it is half done, it becomes a dead letter with the reason `why`, which is 'row_changed' or 'row_left'. It
-- takes the row's `new_version`, so that a redrive goes on from its steps and is not stopped by the same edit.
create or replace function mend._keep_if_half_done(q mend._queue, t mend._task, why text, new_version text)
returns boolean
language plpgsql as $$
declare
    steps constant text := mend._steps_not_undone(t.task_id);
begin
    if steps is null then
        -- A placeholder stands for the steps of an earlier task.
        return t.stop_reason is not distinct from 'in_doubt';
    elsif why = 'row_changed' then
        perform mend._set_versions(array[t.task_id], array[new_version]);
    elsif t.stop_reason = why then
        return true;
    end if;

    perform mend._fail(q, array[mend._error(
        q, t.task_id,
        format('row %L %s while it was half done: %s', t.key,
            case why when 'row_changed' then 'changed' else 'left the source' end, steps),
        class => 'permanent', origin => why)]);
    if t.state = 'dead' then
        -- A failure does not move a dead letter to another incident, nor out of a redrive that was ordered before it.
        delete from mend._redriven d where d.task_id = t.task_id and d.released_at is null;
        perform mend._dead_letter(q, array[t.task_id]);
    end if;
    return true;
end;
$$;

-- Reports the `steps` that closed task `id` left done. A closed task can be in no incident, so this makes a placeholder
-- dead letter. That is the row's open task, and so holds the row back until a person resolves it.
create or replace function mend._report_closed_row(
    q mend._queue, r mend._run, id bigint, row_key text, version text, steps text
) returns void
language plpgsql as $$
declare
    placeholder constant bigint := (mend._insert_tasks(
        q, (r.org, r.site), array[jsonb_build_object('task_id', id, 'key', row_key)], row_key))[1];
begin
    if placeholder is null then
        return;
    end if;
    -- mend._eligibility goes only by tasks that have a run.
    update mend._task t set run_id = r.run_id where t.task_id = placeholder;
    perform mend._set_versions(array[placeholder], array[version]);
    perform mend._fail(q, array[mend._error(
        q, placeholder, format('row %L would start again, but its task was closed half done: %s', row_key, steps),
        class => 'permanent', origin => 'in_doubt')]);
end;
$$;

-- The steps that a closed task has left done, in words. Null if there are none, if the task succeeded, or if it was
-- resolved as a dead letter that named them.
create or replace function mend._unreported_steps(t mend._task) returns text
language plpgsql stable as $$
begin
    if t.state = 'succeeded' or t.checkpoints = 0 or t.stop_reason in ('row_changed', 'row_left') then
        return null;
    end if;
    return mend._steps_not_undone(t.task_id);
end;
$$;

-- A task's steps that are done or in doubt, in words, or null if it has none. It names the first 20.
create or replace function mend._steps_not_undone(id bigint) returns text
language plpgsql stable as $$
begin
    return (
        select string_agg(s.words, ', ' order by s.n) filter (where s.n <= 20)
            || case when count(*) > 20 then format(' and %s more', count(*) - 20) else '' end
        from (
            select x.words, row_number() over (order by x.seq, x.words) as n
            from (
                select c.seq, format('step %s is done', c.step) from mend._checkpoint c
                where c.task_id = id and coalesce(c.undo, '') not in ('undone', 'resolved')
                union all
                select null, format('step %s may have happened', d.step) from mend._doubt d where d.task_id = id
            ) x (seq, words)
        ) s
    );
end;
$$;

-- Whether a task has a step that is in doubt or is being undone.
create or replace function mend._has_unsettled_steps(id bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._doubt d where d.task_id = id)
        or exists (select from mend._checkpoint c where c.task_id = id and c.undo = 'pending');
end;
$$;
