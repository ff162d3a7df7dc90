create or replace function mend.report_step(
    task_id bigint,
    token bigint,
    step text,
    inout result jsonb default null,
    error text default null,
    unstorable text default null,
    out action text
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._task_for(task_id, 'worker');
    name constant text := mend._name(coalesce(step, ''), 'step');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    is_holder constant boolean := coalesce(mend._is_holder(t.token, token), false);
    doubt mend._doubt;
    e mend._report;
begin
    perform mend._require(error is null or num_nonnulls(result, unstorable) = 0, 'error', 'given with a result'::text,
        'left out for a step that was done');
    action := case when is_holder then 'go_on' else 'stop' end;

    if error is not null then
        e := mend._error(q, task_id, error);
        perform mend._step_failed(t, token, name, e, split_part(mend._classify(q, e, t.org, t.site), ' ', 1));
        -- Of steps that run side by side, this is the one that a `fail` would now be about.
        perform mend._enter_step(task_id, name, mend._gated_step(q, name))
        where is_holder and t.begun_step is distinct from name;
        return;
    end if;

    -- The step has happened, so no fault of its result may keep that from being recorded.
    if unstorable is null and mend._may_be_large(result) then
        begin
            perform mend._document(result, 'the result');
        exception when sqlstate 'MN004' then
            unstorable := sqlerrm;
        end;
    end if;
    if unstorable is not null then
        result := null;
    end if;

    if is_holder then
        result := mend._finish_step(t, name, result);
        if unstorable is not null then
            action := 'stop';
            perform mend._fail(q, array[mend._error(
                q, task_id, format('step %s was done, but its result cannot be stored: %s', name, unstorable),
                class => 'permanent', step => name, origin => 'unstorable')]);
        end if;
    else
        select * into doubt from mend._doubt d
        where d.task_id = t.task_id and d.step = name and token = any (d.tokens) and t.state <> 'succeeded'
        for update;
        -- If the task went on from here, it would do so without the result.
        if found and (unstorable is null or doubt.must_undo) then
            perform mend._finish_late(t, doubt, result);
        end if;
        result := null;
    end if;
end;
$$;

comment on function mend.report_step is
'Tells how a step ended: with its `result`, or with an `error`, which does not yet fail the task. `go_on` comes with '
'the result as it is stored. `stop` means that the task is no longer yours; the step is still recorded, and undone if '
'the others were. `unstorable` says why a step that was done has no result. That, or a result past the limit, makes '
'the task a dead letter, whose redrive goes on after the step. Role: worker.';
