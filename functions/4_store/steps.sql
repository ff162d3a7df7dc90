-- Stores a task's steps: a row of mend._checkpoint for each that is done, and a row of mend._doubt for each that was
-- begun and may yet have happened. On the task, `begun_step` is the last step begun and not saved, and outlives the
-- attempt; `step` is the name under which the running attempt's outcome counts toward breakers. The public calls are
-- in 6_tasks/steps.sql.

-- The steps of a task that are done and have not been undone, as an object of their results.
create or replace function mend._checkpoints(id bigint) returns jsonb
language plpgsql stable as $$
begin
    return (
        select coalesce(jsonb_object_agg(c.step, c.result), '{}')
        from mend._checkpoint c
        where c.task_id = id and coalesce(c.undo, '') not in ('undone', 'resolved')
    );
end;
$$;

-- Saves the result of a step of a locked task. Returns false, and changes nothing, if the step was already saved.
-- Otherwise the caller must count it in the task's `checkpoints`.
-- For a sleep or a wait, `end_of_wait` is 'skip' or 'timeout'.
create or replace function mend._save_step(t mend._task, name text, given jsonb, end_of_wait text default null)
returns boolean
language plpgsql as $$
begin
    insert into mend._checkpoint (task_id, queue_id, org, site, step, seq, result, saved_at, has_timed_out, is_wait)
    values (
        t.task_id, t.queue_id, t.org, t.site, name, t.checkpoints + 1, given, mend.now(),
        end_of_wait is not distinct from 'timeout', end_of_wait is not null)
    on conflict do nothing;
    return found;
end;
$$;

-- Makes saved steps of a locked task run again, under new idempotency keys.
create or replace function mend._forget_steps(id bigint, steps text[]) returns void
language plpgsql as $$
begin
    delete from mend._checkpoint c where c.task_id = id and c.step = any (steps);
    update mend._task t
    set undos = coalesce(t.undos, '{}')
        || (select jsonb_object_agg(s, coalesce((t.undos -> s)::integer, 0) + 1) from unnest(steps) s)
    where t.task_id = id;
end;
$$;

-- Deletes the undone steps of locked tasks that are to run again. A later step with no undo may have been made from the
-- result of one. If its arguments are known, mend.start_step will tell by them. Otherwise it has to run again.
create or replace function mend._forget_undone_steps(ids bigint[]) returns void
language plpgsql as $$
declare
    first record;
    steps text[];
begin
    for first in
        with undone as (
            delete from mend._checkpoint c where c.task_id = any (ids) and c.undo in ('undone', 'resolved')
            returning c.task_id, c.seq
        )
        select d.task_id, min(d.seq) as seq from undone d group by d.task_id
    loop
        steps := array(
            select c.step from mend._checkpoint c
            where c.task_id = first.task_id and c.seq > first.seq and c.undo is null and not c.is_wait order by c.seq);
        -- What the handler did about a caught error may have been undone too, so that is decided again.
        update mend._step_call s set is_outdated = s.step = any (steps) and s.error is null, went_on_to = null
        where s.task_id = first.task_id;
        if not found and steps <> '{}' then
            perform mend._forget_steps(first.task_id, steps);
            raise warning 'task % will do % again, since a step before it was undone',
                first.task_id, mend._repeatable(array_to_string(steps, ', '), 200);
        end if;
    end loop;
end;
$$;

-- Keeps the error of a step's latest call, for a later attempt to raise again. A wait that fails was given up.
create or replace function mend._save_step_error(id bigint, failed_step text, details jsonb) returns void
language plpgsql as $$
begin
    update mend._step_call c set error = details, failed_at = nextval('mend._token'), is_held = false
    where c.ctid = mend._latest_call(id, failed_step);
    delete from mend._wait w where w.task_id = id and w.step = failed_step;
end;
$$;

create or replace function mend._latest_call(id bigint, of_step text) returns tid
language plpgsql stable as $$
begin
    return (
        select s.ctid from mend._step_call s where s.task_id = id and s.step = of_step
        order by s.begun_at desc limit 1);
end;
$$;

-- When a task last made progress, or null if it has made none. Progress is a step saved or the task closed.
create or replace function mend._progressed_at(t mend._task) returns timestamptz
language plpgsql stable as $$
begin
    return greatest(t.closed_at, (select max(c.saved_at) from mend._checkpoint c where c.task_id = t.task_id));
end;
$$;

-- Whether a task's success would leave nothing to tell of its steps; see mend._schedule_doubts.
create or replace function mend._are_steps_settled(id bigint) returns boolean
language plpgsql stable as $$
begin
    return not exists (select from mend._doubt d where d.task_id = id) and not exists (
        select from mend._step_call c where c.task_id = id and (c.error is not null or c.is_passed_over));
end;
$$;

-- Records the current step of a locked task. `gated_as` is the name under which breakers count the step.
create or replace function mend._enter_step(id bigint, name text, gated_as text) returns void
language plpgsql as $$
begin
    update mend._task t set step = gated_as, begun_step = name where t.task_id = id;
end;
$$;

-- Puts a step of a leased task in doubt: until the attempt reports it, nobody knows whether the step has happened.
create or replace function mend._doubt_step(t mend._task, name text) returns void
language plpgsql as $$
begin
    insert into mend._doubt as d (task_id, queue_id, org, site, step, begun_at, idempotency_key, tokens)
    values (t.task_id, t.queue_id, t.org, t.site, name, mend.now(), mend._idempotency_key(t, name), array[t.token])
    on conflict (task_id, step) do update
    -- Only the last 100 tokens are kept, since a step that keeps deferring its task can begin any number of times.
    set tokens = t.token || d.tokens[1:99], idempotency_key = coalesce(d.idempotency_key, excluded.idempotency_key)
    where t.token <> all (d.tokens);
end;
$$;

-- A step's idempotency key, in the shape of a UUID because providers accept that. `created_at` keeps apart tasks that
-- have the same id in different databases, and `undos` gives a step a new key each time that it has been undone.
create or replace function mend._idempotency_key(t mend._task, name text) returns text
language sql stable as $$
    select overlay(overlay(
        encode(substr(sha256(
            int8send(t.task_id) || timestamptz_send(t.created_at) || int4send(coalesce((t.undos -> name)::integer, 0))
            || convert_to(name, 'UTF8')), 1, 16), 'hex')
        placing '4' from 13) placing '8' from 17)::uuid::text;
$$;

-- What a dead letter's note says of the steps that it left unfinished.
create or replace function mend._note_on_steps(id bigint, begun_step text) returns text
language sql stable as $$
    select nullif(concat_ws(' ',
        'Step ' || begun_step || ' was begun and never checkpointed, so its effect is unknown.',
        mend._doubts_in_words(id)), '');
$$;

-- A sentence that names a task's steps in doubt or, for a placeholder dead letter, the step that it was made for. Null
-- if there is none.
create or replace function mend._doubts_in_words(id bigint) returns text
language plpgsql stable as $$
begin
    return (
        select 'In doubt: ' || string_agg(
            concat('step ', d.step, ' of task ', d.task_id, ' (idempotency key ' || d.idempotency_key || ')'), ', '
            order by d.begun_at, d.step) || '.'
        from (
            select * from mend._doubt s where s.task_id = id
            union all
            select * from mend._doubt s where s.placeholder_id = id
        ) d
    );
end;
$$;

-- The steps of these tasks that are done, have an undo, and would stay done if the task closed now. One whose undo a
-- person has already waived is left out.
create or replace function mend._steps_to_undo(ids bigint[]) returns setof mend._checkpoint
language sql stable as $$
    select c.* from unnest(ids) as u (task_id)
    cross join lateral (select * from mend._checkpoint as s where s.task_id = u.task_id order by s.seq offset 0) as c
    where case
        when c.undo is not null then c.undo = 'pending'
        when exists (select from mend._compensation as x where x.queue_id = c.queue_id offset 0)
            then mend._undo_queue((select t from mend._task as t where t.task_id = c.task_id), c.step) is not null
    end;
$$;

-- A phrase that names the first of those steps, or null if there is none.
create or replace function mend._steps_to_undo_in_words(ids bigint[]) returns text
language plpgsql stable as $$
declare
    named constant text[] := array(
        select format('step %s of task %s', c.step, c.task_id) from mend._steps_to_undo(ids) c limit 6);
begin
    return nullif(array_to_string(named[1:5], ', '), '') || case when named[6] is null then '' else ' and more' end;
end;
$$;

-- A phrase that names the first of the steps that these tasks are to undo and that are still done, or null.
create or replace function mend._steps_not_undone_in_words(ids bigint[]) returns text
language plpgsql stable as $$
declare
    named constant text[] := array(
        select format('step %s of task %s', c.step, c.task_id)
        from unnest(ids) u (id)
        cross join lateral (select s.parent_id from mend._task s where s.task_id = u.id offset 0) t
        cross join lateral (select * from mend._checkpoint s where s.task_id = t.parent_id offset 0) c
        where c.undo_task_id = u.id and c.undo in ('pending', 'skipped') limit 6);
begin
    return nullif(array_to_string(named[1:5], ', '), '') || case when named[6] is null then '' else ' and more' end;
end;
$$;

-- Warns the caller, who is about to close or delete these tasks with no compensation, of the steps that stay done.
create or replace function mend._warn_of_steps_to_undo(ids bigint[]) returns void
language plpgsql as $$
declare
    steps constant text := mend._steps_to_undo_in_words(ids);
begin
    if steps is not null then
        raise warning 'what was done stays done, and its undo will not run: %', steps using
            errcode = '01MN2', hint = 'To undo the steps of a task, cancel it instead, while it is still open.';
    end if;
end;
$$;
