-- The steps of a task that are done, with their results.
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

-- Saves the result of a step of a locked task, and returns whether that was news.
create or replace function mend._save_step(t mend._task, name text, given jsonb, timed_out boolean default false)
returns boolean
language plpgsql as $$
begin
    insert into mend._checkpoint (task_id, queue_id, org, site, step, seq, result, saved_at, has_timed_out)
    values (t.task_id, t.queue_id, t.org, t.site, name, t.checkpoints + 1, given, mend.now(), timed_out)
    on conflict do nothing;
    if not found then
        return false;
    end if;

    update mend._task s
    set checkpoints = s.checkpoints + 1, begun_step = nullif(s.begun_step, name),
        step = case when s.begun_step is distinct from name then s.step end
    where s.task_id = t.task_id;
    return true;
end;
$$;

-- `gated_as` is the name under which the step has a place behind breakers and limits, or null for none.
create or replace function mend._enter_step(id bigint, name text, gated_as text) returns void
language plpgsql as $$
begin
    update mend._task t set step = gated_as, begun_step = coalesce(name, t.begun_step) where t.task_id = id;
end;
$$;

-- From now until it is reported, nobody knows whether this step of a leased task has happened.
create or replace function mend._doubt_step(t mend._task, name text) returns void
language plpgsql as $$
begin
    insert into mend._doubt as d (task_id, queue_id, org, site, step, begun_at, idempotency_key, tokens)
    values (t.task_id, t.queue_id, t.org, t.site, name, mend.now(), mend._idempotency_key(t, name), array[t.token])
    on conflict (task_id, step) do update
    -- A step that puts its task off again and again begins any number of times.
    set tokens = t.token || d.tokens[1:99], idempotency_key = coalesce(d.idempotency_key, excluded.idempotency_key)
    where t.token <> all (d.tokens);
end;
$$;

-- It has the shape of a UUID, which every provider takes. The time keeps apart the tasks of different databases.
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

-- Names the steps in doubt of a task, or the one that it stands in for. Null if there is none.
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

-- Replaces what a locked task carries. A null leaves that part as it is.
create or replace function mend._describe(
    id bigint, new_payload jsonb, new_title text default null, new_owner text default null
)
returns void
language plpgsql as $$
declare
    former jsonb;
begin
    if new_payload is not null then
        -- An undo is given the payload that its step ran with.
        select coalesce(t.payload, 'null') into former from mend._task t
        where t.task_id = id and t.lease is not null and t.payload is distinct from new_payload;
        if found then
            update mend._checkpoint c set payload = former where c.task_id = id and c.payload is null;
            update mend._doubt d set payload = former where d.task_id = id and d.payload is null;
        end if;
    end if;

    if num_nonnulls(new_payload, new_title, new_owner) > 0 then
        update mend._task t
        set payload = coalesce(new_payload, t.payload), title = coalesce(left(new_title, 1000), t.title),
            owner = coalesce(left(new_owner, 200), t.owner)
        where t.task_id = id;
    end if;
end;
$$;

-- Gives locked tasks what their rows now say of them. `details` runs parallel to `ids`.
create or replace function mend._describe_rows(ids bigint[], details mend._row_details[]) returns void
language plpgsql as $$
begin
    update mend._task t
    set title = coalesce(left(u.title, 1000), t.title), owner = coalesce(left(u.owner, 200), t.owner), step = u.kind
    from rows from (unnest(ids), unnest(details)) u (task_id)
    where t.task_id = any (array[u.task_id]) and (t.title, t.owner, t.step) is distinct from (u.title, u.owner, u.kind);
end;
$$;

-- Tells whoever reads these locked tasks something that they should know.
create or replace function mend._annotate(ids bigint[], remark text) returns void
language plpgsql as $$
begin
    update mend._task t set note = remark where t.task_id = any (ids);
end;
$$;
