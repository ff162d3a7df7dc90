-- Records what workers are still doing, which is what concurrency limits count. mend._begun_step has a row for each
-- step that an attempt has begun and not saved. mend._revoked_lease has one for each attempt that has lost its task,
-- as to a cancel, while its worker may still be at work. A row counts only for as long as its lease would last, so one
-- that is left behind holds nothing. For `ctid` and `offset 0`, see "Planner idioms" in docs/CONTRIBUTING.md.

-- The steps that one attempt has begun and not reported.
create or replace function mend._running_steps(id bigint, for_token bigint) returns setof text
language sql stable as $$
    select b.step from mend._begun_step as b where b.task_id = id and b.token = for_token and b.error is null offset 0;
$$;

-- The tokens of the attempts at a task that are under way: the one that has the lease, and any whose lease is revoked.
create or replace function mend._live_tokens(t mend._task, now timestamptz) returns setof bigint
language sql stable as $$
    select t.token where t.token is not null
    union all
    select r.token from mend._revoked_lease as r where r.task_id = t.task_id and r.ends_at > now;
$$;

-- Records that a leased task has begun a step, and forgets what its attempts that are over left behind.
create or replace function mend._note_step_begun(t mend._task, name text) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    delete from mend._begun_step b
    where b.task_id = t.task_id and b.token < t.token and b.token <> all (array(select mend._live_tokens(t, now)));
    insert into mend._begun_step (task_id, token, step) values (t.task_id, t.token, name)
    on conflict (task_id, token, step) do update set error = null;
end;
$$;

-- Records that an attempt at a locked task is no longer running a step. An `error` is kept for mend._step_of_failure.
-- If the attempt's lease was revoked, its worker now knows that, so the end of its last step is the end of its work.
create or replace function mend._note_step_ended(t mend._task, for_token bigint, name text, error text default null)
returns void
language plpgsql as $$
begin
    if error is null then
        delete from mend._begun_step b where b.task_id = t.task_id and b.token = for_token and b.step = name;
    else
        update mend._begun_step b set error = _note_step_ended.error
        where b.task_id = t.task_id and b.token = for_token and b.step = name;
    end if;
    if for_token is distinct from t.token then
        perform mend._end_revoked_leases(array[t.task_id], array[for_token], '{""}');
    end if;
end;
$$;

-- The step that a worker's failure belongs to, if the worker names none. That is the task's current step while it is
-- running. But steps may run side by side, so otherwise it is one that has reported this same error, if any has.
create or replace function mend._step_of_failure(t mend._task, message text) returns text
language plpgsql stable as $$
declare
    current constant text := case when t.step is not null then coalesce(t.begun_step, t.step) end;
begin
    return coalesce((
        select b.step from mend._begun_step b
        where b.task_id = t.task_id and b.token = t.token
            and (b.step = current and b.error is null or message <> '' and right(b.error, length(message)) = message)
        order by b.step is distinct from current, b.step
        limit 1
    ), current);
end;
$$;

-- Call this before locked tasks lose their leases without a last word from their workers. Each attempt then keeps its
-- slots until its lease would have run out. With `only_in_step`, that goes only for an attempt with a running step.
create or replace function mend._revoke_leases(ids bigint[], only_in_step boolean) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    insert into mend._revoked_lease (task_id, token, queue_id, ends_at, lease, waits_for_itself)
    select t.task_id, t.token, t.queue_id, t.run_at, t.lease, false
    from mend._task t
    where t.task_id = any (ids) and (t.token is not null and t.run_at > now) is true
        and (not only_in_step or exists (select from mend._running_steps(t.task_id, t.token) offset 0))
    on conflict do nothing;
end;
$$;

-- Records that a leased task is about to wait for a slot which one of its own steps has. If the lease is revoked, and
-- its steps go on to report, the record goes with them.
create or replace function mend._note_wait_for_itself(t mend._task) returns void
language plpgsql as $$
begin
    insert into mend._revoked_lease (task_id, token, queue_id, ends_at, lease, waits_for_itself)
    values (t.task_id, t.token, t.queue_id, mend.now(), t.lease, true)
    on conflict (task_id, token) do update set waits_for_itself = true;
end;
$$;

-- Frees the slots of those of these attempts, within `scopes`, whose leases were revoked and which run no step.
create or replace function mend._end_revoked_leases(ids bigint[], tokens bigint[], scopes text[]) returns void
language plpgsql as $$
begin
    delete from mend._revoked_lease r
    where r.ctid = any (array(
        select s.ctid from unnest(ids, tokens) u (task_id, token)
        cross join lateral (
            select x.ctid from mend._revoked_lease x
            where x.task_id = u.task_id and x.token = u.token
                and not exists (select from mend._running_steps(x.task_id, x.token) offset 0)
                and (select mend._covers(scopes, t.org, t.site) from mend._task t where t.task_id = x.task_id)
            for update skip locked
        ) s));
end;
$$;
