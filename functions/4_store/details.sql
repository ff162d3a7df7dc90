-- Updates the fields that describe a task: its payload, title, owner, kind of job and note. None of these writes
-- changes the task's state.

-- Replaces the payload, title and owner of a locked task. A null leaves that field as it is.
create or replace function mend._describe(
    id bigint, new_payload jsonb, new_title text default null, new_owner text default null
)
returns void
language plpgsql as $$
declare
    former jsonb;
begin
    if new_payload is not null then
        -- An undo must get the payload that its step ran with, so the old payload is copied to the steps begun so far.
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

-- Copies the title, owner and kind of job from a job table's rows to their locked tasks. `details` runs parallel to
-- `ids`.
create or replace function mend._describe_rows(ids bigint[], details mend._row_details[]) returns void
language plpgsql as $$
begin
    update mend._task t
    set title = coalesce(left(u.title, 1000), t.title), owner = coalesce(left(u.owner, 200), t.owner), step = u.kind
    from rows from (unnest(ids), unnest(details)) u (task_id)
    where t.task_id = any (array[u.task_id]) and (t.title, t.owner, t.step) is distinct from (u.title, u.owner, u.kind);
end;
$$;

-- Sets the `note` of locked tasks, which mend.tasks and mend.dead_letters show.
create or replace function mend._annotate(ids bigint[], remark text) returns void
language plpgsql as $$
begin
    update mend._task t set note = remark where t.task_id = any (ids);
end;
$$;
