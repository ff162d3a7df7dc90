-- Makes a resumed task take the path that it took before. A handler runs from its top in every attempt, and calls
-- mend.start_step for each step, sleep and wait. Each call has a row of mend._step_call, which says what step it was,
-- and a later attempt's calls are matched to those rows: by their arguments if they can be, and otherwise by position.
-- Nothing here gives the task back but mend.suspend, so the steps of a handler may run side by side.
--
-- `begun_at`, `failed_at` and `lent_at` are ticks of the sequence of tokens, since two calls can share a time.

create or replace function mend.start_step(
    task_id bigint,
    token bigint,
    name text,
    place integer,
    arguments text default null,
    kind text default 'step',
    duration interval default null,
    replayed integer default 0,
    out action text,
    out result jsonb,
    out step text,
    out idempotency_key text
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t mend._task := mend._lock_lease(task_id, token);
    c mend._step_call;
    is_held boolean;
begin
    if (kind = any ('{step,db_step,sleep,wait_for}') and place > 0) is not true then
        kind := mend._word(coalesce(kind, 'step'), 'kind', '{step,db_step,sleep,wait_for}');
        perform mend._require(place is not null and place > 0, 'place', place, '1 for the first call of a name');
    end if;
    perform mend._settle_errors(t);
    c := mend._match_call(
        t, mend._name(coalesce(name, ''), 'name'), place, sha256(convert_to(coalesce(arguments, ''), 'UTF8')),
        coalesce(replayed, 0));
    step := c.step;

    if c.mistaken_for is not null then
        action := 'diverged';
        return;
    elsif c.error is not null then
        action := 'raise';
        result := c.error;
        return;
    elsif kind in ('sleep', 'wait_for') then
        select * into action, result from mend._await(t, step, kind = 'wait_for', duration);
        return;
    end if;

    if c.is_outdated then
        t := mend._renew_outdated_call(t, c);
    end if;
    select 'skip', s.result into action, result from mend._checkpoint s where s.task_id = t.task_id and s.step = c.step;
    if found then
        return;
    end if;

    is_held := coalesce((mend._start_step(mend._queue_by_id(t.queue_id), t, step, kind = 'db_step')).slots = 0, false);
    action := case when is_held then 'wait' else 'run' end;
    idempotency_key := mend._idempotency_key(t, step);
    if is_held <> c.is_held then
        update mend._step_call s set is_held = not c.is_held
        where (s.task_id, s.name, s.number) = (c.task_id, c.name, c.number);
    end if;
end;
$$;

comment on function mend.start_step is
'Says what to do for one call of a `step`, `db_step`, `sleep` or `wait_for`, and names its `step`. `place` counts the '
'calls of `name` in this attempt. `arguments` is any text that tells them apart, of which a digest is stored. `run`: '
'do it, then `report_step`. `skip` or `timeout`: it is over, with this `result`. `raise`: the handler caught its error '
'before, so raise `result` again. `wait`: ask again, or `suspend`. `diverged`: start no more steps, and `suspend`. '
'Role: worker.';

create or replace function mend.saved_calls(task_id bigint, token bigint)
returns table (
    name text, place integer, arguments bytea, varies boolean, action text, step text, seq integer, error jsonb,
    went_on_to text
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._settle_errors(t);
    return query
    select c.name, c.number, a.digest, c.alias is not null,
        case
            when c.is_outdated or c.is_passed_over or a.digest <> c.arguments then null
            when c.error is not null then case when c.alias is null and c.went_on_to is not null then 'raise' end
            when s.has_timed_out then 'timeout'
            when s.seq is not null then 'skip'
        end,
        c.step, s.seq, c.error, c.went_on_to
    from mend._step_call c
    cross join unnest(array_remove(array[c.arguments, c.alias], null)) a (digest)
    left join lateral (
        select x.seq, x.has_timed_out from mend._checkpoint x where x.task_id = c.task_id and x.step = c.step limit 1
    ) s on true
    where c.task_id = t.task_id;
end;
$$;

comment on function mend.saved_calls is
'What `start_step` would answer to the calls of earlier attempts, for a worker that would rather ask once. While the '
'calls of a name come in order, it may take the `action` at their `place` if the SHA-256 of their arguments is in '
'that row or, if the row `varies`, in no row of the name. Results are in the claim''s `checkpoints`. Tell '
'`start_step` how many of the name were so `replayed`. `seq` is the order in which steps were saved, and '
'`went_on_to` the step that followed a caught error. Role: worker.';

create or replace function mend.report_uncaught(task_id bigint, token bigint, steps text[]) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    update mend._step_call c set failed_at = null, went_on_to = null
    where c.ctid = any (array(select mend._latest_call(t.task_id, s) from unnest(steps) s));
end;
$$;

comment on function mend.report_uncaught is
'Has steps that raised run again on the next attempt, although other steps have begun since. Call it for an error that '
'the handler raised again after cleaning up, or that ended one of several branches. Role: worker.';

create or replace function mend.suspend(task_id bigint, token bigint) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    now constant timestamptz := mend.now();
    t constant mend._task := mend._lock_lease(task_id, token);
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    c mend._step_call;
    held mend._capacity[];
    due_at timestamptz;
begin
    select * into c from mend._step_call s where s.task_id = t.task_id and s.mistaken_for is not null limit 1;
    if found then
        perform mend._fail_diverged(q, t, c);
        return;
    end if;

    held := array(
        select mend._capacity(g.gates, 1)
        from (
            select distinct mend._step_gates(q, t, s.step) from mend._step_call s
            where s.task_id = t.task_id and (s.token = t.token) is true and s.is_held
        ) g (gates));
    due_at := mend._end_of_waits(t);
    if due_at is null and cardinality(held) = 1 and (held[1]).slots = 0 then
        perform mend._wait_at_gate(q, t, held[1]);
        return;
    end if;

    perform mend._note_wait_for_itself(t) from unnest(held) h where due_at is null and mend._has_slot_at(t, h);
    -- A wait list would hold the task for one gate alone, so with more to wait for, it comes back to ask.
    perform mend._defer_waiting(q, t, coalesce(least(due_at, (
        select min(case when h.slots > 0 then now else least(greatest(h.opens_at, now + '1 s'), now + '1 min') end)
        from unnest(held) h)), now));
end;
$$;

comment on function mend.suspend is
'Gives a leased task back, with no attempt spent, until the first of the calls that `start_step` told to `wait` can go '
'on. Call it once no step of the task is running. After `diverged` it fails the attempt, and says why. Role: worker.';

-- Finds or makes the row of a call, and marks it as taken by this attempt. Rows up to `replayed` are taken already.
create or replace function mend._match_call(t mend._task, call_name text, at integer, digest bytea, replayed integer)
returns mend._step_call
language plpgsql as $$
declare
    last mend._step_call;
    c mend._step_call;
    retried mend._step_call;
begin
    select * into last from mend._step_call s where s.task_id = t.task_id and s.name = call_name
    order by s.number desc limit 1;
    if not found then
        return mend._add_call(t, call_name, at, digest, last, null);
    end if;

    -- The worker asks again about a call that had to wait, or whose answer it did not get.
    select * into c from mend._step_call s
    where s.task_id = t.task_id and s.name = call_name and s.token = t.token and s.place = at;
    if found then
        return c;
    end if;

    select * into c from mend._untaken_calls(t, call_name, replayed) s where digest in (s.arguments, s.alias)
    order by s.number <> at, s.arguments <> digest, s.number limit 1;
    if found then
        return mend._take_call(t, c, at, digest);
    end if;

    -- Two different calls of one attempt lay claim to a row, so one of them has been given another's outcome.
    update mend._step_call s set mistaken_for = at
    where s.task_id = t.task_id and s.name = call_name and s.alias is not null and digest in (s.arguments, s.alias)
        and (s.token = t.token and s.taken_by = digest) is not true
    returning * into c;
    if found then
        return c;
    end if;

    -- A call that raised and is made again is the same step, and so has the same idempotency key.
    select * into retried from mend._step_call s
    where s.task_id = t.task_id and s.name = call_name and s.error is not null
        and case when s.token = t.token then s.taken_by = digest else s.number <= replayed and s.arguments = digest end
        and not exists (
            select from mend._step_call x
            where x.task_id = t.task_id and x.step = s.step and x.begun_at > s.begun_at
                and (x.token = t.token or x.number <= replayed) offset 0)
    order by s.begun_at desc limit 1;

    select * into c from mend._untaken_calls(t, call_name, replayed) s
    where case when retried.step is null then not s.is_strict and at <= last.number else s.step = retried.step end
    order by s.number <> at, s.number limit 1;
    -- Its position means nothing if another call has been matched to that row, or across it.
    if found and (retried.step is not null or not exists (
        select from mend._step_call s
        where s.task_id = t.task_id and s.name = call_name and s.token = t.token and s.taken_by <> digest
            and (s.number = at or (s.place < at) <> (s.number < at))
    )) then
        return mend._take_call(t, c, at, digest);
    end if;

    -- It is taken for a new call. If a saved one is then never made, this may have been that one over again.
    if retried.step is null then
        update mend._step_call s set is_passed_over = true
        where s.task_id = t.task_id and s.name = call_name and s.token < t.token and s.number > replayed
            and not s.is_passed_over;
    end if;
    return mend._add_call(t, call_name, at, digest, last, retried);
end;
$$;

create or replace function mend._untaken_calls(t mend._task, call_name text, replayed integer)
returns setof mend._step_call
language sql stable as $$
    select * from mend._step_call as s
    where s.task_id = t.task_id and s.name = call_name and s.token < t.token and s.number > replayed;
$$;

-- Adds the row of a new call, after the `last` of its name. Its step is that of the call which it has `retried`, or
-- else the next of `send`, `send#2` and so on. A task that mend.begin_step began may have saved that step already.
create or replace function mend._add_call(
    t mend._task, call_name text, at integer, digest bytea, last mend._step_call, retried mend._step_call
)
returns mend._step_call
language plpgsql as $$
declare
    its_step text := retried.step;
    its_suffix integer := coalesce(last.suffix, 0);
    c mend._step_call;
begin
    while its_step is null loop
        its_suffix := its_suffix + 1;
        select n into its_step from concat(call_name, '#' || nullif(its_suffix, 1)) n
        where not exists (select from mend._step_call s where s.task_id = t.task_id and s.step = n);
    end loop;
    if at <= last.number then
        perform from mend._step_call s where (s.task_id, s.name, s.number) = (t.task_id, call_name, at);
    end if;

    insert into mend._step_call (
        task_id, name, number, step, suffix, arguments, begun_at, token, place, taken_by, is_strict)
    values (
        t.task_id, call_name, case when at <= last.number and found then last.number + 1 else at end,
        mend._name(its_step, 'step'), its_suffix, digest, nextval('mend._token'), t.token, at, digest,
        last.is_strict is true)
    returning * into c;
    return c;
end;
$$;

-- Gives a call the row `c` of an earlier attempt. If its arguments differ and the row's step may have happened, the row
-- is only lent. It keeps the arguments of its first borrower as its `alias`, so that an attempt which makes both calls
-- is found out.
create or replace function mend._take_call(t mend._task, c mend._step_call, at integer, digest bytea)
returns mend._step_call
language plpgsql as $$
begin
    if digest <> c.arguments and c.alias is null and not c.is_outdated then
        if c.error is not null or mend._may_have_happened(c) or exists (
            select from mend._step_call s where s.task_id = t.task_id and s.step = c.step and s.number <> c.number
        ) then
            c.alias := digest;
            c.lent_at := nextval('mend._token');
        else
            c.arguments := digest;
        end if;
    end if;
    if c.error is null and not exists (select from mend._checkpoint s where s.task_id = t.task_id and s.step = c.step)
    then
        c.begun_at := nextval('mend._token');
    end if;

    update mend._step_call s
    set (token, place, taken_by, is_held, is_passed_over) = (t.token, at, digest, false, false),
        (arguments, alias, lent_at, begun_at) = (c.arguments, c.alias, c.lent_at, c.begun_at)
    where (s.task_id, s.name, s.number) = (c.task_id, c.name, c.number)
    returning * into c;
    return c;
end;
$$;

-- Whether the step of a call is saved, in doubt or waiting.
create or replace function mend._may_have_happened(c mend._step_call) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._checkpoint s where s.task_id = c.task_id and s.step = c.step)
        or exists (select from mend._doubt s where s.task_id = c.task_id and s.step = c.step)
        or exists (select from mend._wait s where s.task_id = c.task_id and s.step = c.step);
end;
$$;

-- Decides which errors of earlier attempts are to be raised again, and forgets the others, with the handler's own
-- retries of them. It must come before this attempt begins a step, which would be later than all of them.
create or replace function mend._settle_errors(t mend._task) returns void
language plpgsql as $$
declare
    c mend._step_call;
begin
    for c in
        select * from mend._step_call s
        where s.task_id = t.task_id and s.error is not null and s.went_on_to is null and s.token < t.token
        order by s.begun_at desc
    loop
        c.went_on_to := mend._step_after_error(c);
        update mend._step_call s
        set went_on_to = c.went_on_to, error = case when c.went_on_to is not null then s.error end
        where (s.task_id, s.name, s.number) = (c.task_id, c.name, c.number);
        delete from mend._step_call s
        where c.went_on_to is null and s.task_id = t.task_id and s.step = c.step and s.begun_at > c.begun_at;
    end loop;
end;
$$;

-- The step that shows that the handler caught the error of a call and acted on it, or null. That is the first which it
-- began afterwards and which may have happened, or this one again, if it then succeeded.
create or replace function mend._step_after_error(c mend._step_call) returns text
language plpgsql stable as $$
begin
    return (
        select (later.s).step from (
            select s from mend._step_call s where s.task_id = c.task_id and s.begun_at > c.failed_at
            order by s.begun_at offset 0
        ) later
        where case
            when (later.s).step <> c.step then mend._may_have_happened(later.s)
            else (later.s).error is null
                and exists (select from mend._checkpoint x where x.task_id = c.task_id and x.step = c.step)
        end
        limit 1);
end;
$$;

-- Settles a step that came after one which has been undone. With the same arguments it was not made from that one's
-- result, and stays done. Otherwise it runs again. Returns the task as it then is.
create or replace function mend._renew_outdated_call(t mend._task, c mend._step_call) returns mend._task
language plpgsql as $$
begin
    update mend._step_call s set is_outdated = false, arguments = s.taken_by, alias = null
    where (s.task_id, s.name, s.number) = (c.task_id, c.name, c.number);
    if c.taken_by = c.arguments then
        return t;
    end if;
    perform mend._forget_steps(t.task_id, array[c.step]);
    return (select s from mend._task s where s.task_id = t.task_id);
end;
$$;

-- Fails an attempt in which two calls laid claim to the row `c`. From now on, the calls of that name are matched by
-- their arguments alone. That puts it right at once, unless another step may have been given the wrong result.
create or replace function mend._fail_diverged(q mend._queue, t mend._task, c mend._step_call) returns void
language plpgsql as $$
declare
    misled constant text := (
        select min(s.step) from mend._step_call s
        where s.task_id = t.task_id and s.begun_at > c.lent_at and (s.name <> c.name or s.step = c.step)
            and (exists (
                    select from mend._checkpoint x where x.task_id = s.task_id and x.step = s.step and not x.is_wait)
                or exists (select from mend._doubt x where x.task_id = s.task_id and x.step = s.step)));
begin
    update mend._step_call s set is_strict = true, alias = null, mistaken_for = null
    where s.task_id = t.task_id and s.name = c.name;
    update mend._step_call s set mistaken_for = null where s.task_id = t.task_id and s.mistaken_for is not null;

    perform mend._fail(q, array[mend._error(
        q, t.task_id,
        concat(
            format(
                'the handler took another path than before: calls %s and %s of %s have different arguments, and both '
                'were matched to step %s',
                case when c.token = t.token then c.place else c.number end, c.mistaken_for, c.name, c.step),
            '; step ' || misled || ' ran since, and may have been given the wrong result'),
        class => case when misled is null then 'unknown' else 'permanent' end, step => c.step, origin => 'diverged')]);
    perform mend._make_due(q, array[t.task_id]);
end;
$$;
