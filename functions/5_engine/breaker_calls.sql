-- Counts successes and failures toward breakers and retry budgets, and opens a circuit when a breaker trips. A
-- breaker's calls are divided into partitions: one that all orgs share and one for each org, further divided by site or
-- step if `per` says so. A partition with no circuit counts its calls in mend._call_count, and one with a circuit
-- records them as circuit events (circuits.sql). An outcome enters through mend._count_call, its fast path
-- mend._count_if_closed, or mend._count_calls for a batch. For `offset 0`, see "Planner idioms" in
-- docs/CONTRIBUTING.md.

-- Groups the identical calls of a batch, and counts each group with mend._count_call, in order of first appearance.
create or replace function mend._count_calls(q mend._queue, calls mend._call[]) returns void
language plpgsql as $$
declare
    c record;
begin
    for c in
        select u.org, u.site, u.step, u.class, u.probing, u.follows_unknown, u.is_superseded, u.is_credited,
            max(u.retry_after) as retry_after, count(*) as n
        from unnest(calls) with ordinality u
        group by u.org, u.site, u.step, u.class, u.probing, u.follows_unknown, u.is_superseded, u.is_credited
        order by min(u.ordinality)
    loop
        perform mend._count_call(
            q, c.org, c.site, c.step, c.class, c.probing, c.n::integer, false, c.retry_after, c.follows_unknown,
            c.is_superseded, c.is_credited);
    end loop;
end;
$$;

-- Counts `n` successes of work that never failed, and so has no task. Besides the breakers and retry budgets, the queue
-- has a counter of its own for them, under its negated id, which mend._last_success reads.
create or replace function mend._count_row_successes(
    q mend._queue, for_org text, for_site text, for_step text, n integer
)
returns void
language plpgsql as $$
begin
    perform mend._count_successes(-q.queue_id, coalesce(for_org, ''), '1 minute', n);
    if q.has_breakers or q.has_retry_budgets then
        perform mend._count_call(q, for_org, for_site, for_step, n => n);
    end if;
end;
$$;

-- The fast path of mend._count_call, for `n` successes of enqueued tasks that only one breaker counts, which has no
-- `per`. Returns false, having counted nothing, if that breaker has a circuit or does not exist.
create or replace function mend._count_if_closed(breaker bigint, for_org text, n integer) returns boolean
language plpgsql as $$
declare
    span interval;
    shared_partition text;
begin
    select b.sample_window, coalesce(b.org, '') into span, shared_partition from mend._breaker b
    where b.breaker_id = breaker and not exists (select from mend._circuit c where c.breaker_id = breaker);
    if not found then
        return false;
    elsif for_org <> shared_partition then
        perform mend._count_successes(breaker, for_org, span, n);
    end if;
    perform mend._count_successes(breaker, shared_partition, span, n);
    return true;
end;
$$;

-- Counts `n` identical calls toward the breakers and retry budgets that cover them. A null `class` is a success.
-- `probing` is the circuit that admitted the task, if any, and `follows_unknown` says that the task's previous failure
-- was `unknown`. `steps_only` is for a checkpoint, which only a breaker that is bound to the step or divided by step
-- counts. `is_credited` is for a success whose attempt has already earned its credit in a slow start, by saving a step.
create or replace function mend._count_call(
    q mend._queue,
    for_org text,
    for_site text,
    for_step text default null,
    class text default null,
    probing bigint default null,
    n integer default 1,
    steps_only boolean default false,
    retry_after interval default null,
    follows_unknown boolean default false,
    is_superseded boolean default false,
    is_credited boolean default false
) returns void
language plpgsql as $$
declare
    c constant mend._call := row(
        for_org, for_site, for_step, class, probing, retry_after, follows_unknown, is_superseded, is_credited
    )::mend._call;
    b mend._breaker;
begin
    -- With at most one breaker and one retry budget for all its tasks, the queue's row has their ids.
    if not q.has_narrow_bindings then
        if q.has_breakers and not steps_only then
            select * into b from mend._breaker s where s.breaker_id = q.breaker_id;
            perform mend._record_breaker_calls(q, b, c, n);
        end if;
        if class is null and q.has_retry_budgets and not steps_only then
            perform mend._count_successes(q.budget_id, '', '1 minute', n);
        end if;
        return;
    end if;

    for b in
        select distinct on (s.breaker_id) s.*
        from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (
            select * from mend._breaker_binding x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
        ) g
        cross join lateral (select * from mend._breaker x where x.breaker_id = g.breaker_id offset 0) s
        where (g.step = for_step or g.step is null and (not steps_only or s.per = 'step'))
        order by s.breaker_id
    loop
        perform mend._record_breaker_calls(q, b, c, n);
    end loop;
    perform mend._count_successes(s.counter_id, '', '1 minute', n)
    from unnest(mend._enclosing(for_org, for_site)) o (scope)
    cross join lateral (
        select * from mend._retry_budget x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
    ) s
    where class is null and not steps_only;
end;
$$;

-- Records `n` identical calls in a breaker's partitions, which are the org's or site's own and the shared one. A
-- partition that has a circuit gets a circuit event. Any other counts the calls, and may trip.
create or replace function mend._record_breaker_calls(q mend._queue, b mend._breaker, c mend._call, n integer)
returns void
language plpgsql as $$
declare
    own mend._circuit;
    shared mend._circuit;
    has_shared_partition boolean := true;
begin
    -- Blank the call's site and step unless the breaker is divided by them, so that they identify the partition. A
    -- table's breaker is divided by step by default.
    if b.per is not null or c.site is not null or c.step is not null then
        c.site := case when b.per = 'site' then c.site end;
        c.step := case when coalesce(b.per = 'step', not (mend._kind(q)).leases) and not exists (
            select from mend._breaker_binding g
            where g.queue_id = q.queue_id and g.step = c.step and g.breaker_id = b.breaker_id and b.per is null
        ) then c.step end;
        has_shared_partition := coalesce(b.per, '') not in ('org', 'site') or num_nonnulls(c.org, c.site) = 0;
    end if;

    if c.org is distinct from b.org or c.site is not null then
        own := mend._circuit_of(b.breaker_id, c.org, c.site, c.step);
        if has_shared_partition then
            shared := mend._circuit_of(b.breaker_id, b.org, null, c.step);
        end if;

        if own.circuit_id is not null then
            perform mend._record_circuit_event(q, own, c, n);
            -- The org's own outage explains its failures, so they must not count against the other orgs. Its successes
            -- do count for them, since they show that the dependency is up.
            if c.class is not null then
                return;
            end if;
        -- While the shared circuit has seen no success, the outage is everyone's, and a failure must not open a circuit
        -- for this one org.
        elsif c.class is null or shared.has_answered is not false or c.class in ('auth', 'quota', 'rate_limited') then
            perform mend._count_in_partition(q, b, c, n, is_shared => false);
        end if;

        -- Bad credentials, a spent quota and a rate limit concern one org, and must not open the shared circuit.
        if not has_shared_partition or c.class in ('auth', 'quota', 'rate_limited') then
            return;
        end if;
    else
        shared := mend._circuit_of(b.breaker_id, b.org, null, c.step);
    end if;

    if shared.circuit_id is not null then
        perform mend._record_circuit_event(q, shared, c, n);
    else
        perform mend._count_in_partition(q, b, c, n, is_shared => true);
    end if;
end;
$$;

-- Counts calls in a partition that has no circuit. Opens a circuit if they trip the breaker or carry a Retry-After.
create or replace function mend._count_in_partition(
    q mend._queue, b mend._breaker, c mend._call, n integer, is_shared boolean
)
returns void
language plpgsql as $$
declare
    for_partition constant text := mend._partition_key(case when is_shared then b.org else c.org end, c.site, c.step);
    now timestamptz;
    has_tripped boolean;
begin
    if c.class is null then
        perform mend._count_successes(b.breaker_id, for_partition, b.sample_window, n);
        return;
    elsif c.class = 'permanent' then
        return;
    end if;

    now := mend.now();
    loop
        update mend._call_count t
        set failures = t.failures + n,
            failure_ticks = case when c.is_superseded then t.failure_ticks
                else (array_fill(nextval('mend._tick'), array[n]) || t.failure_ticks)[1:greatest(b.failures, 1000)] end
        where (t.counter_id, t.partition_key, t.bucket, t.backend)
            = (b.breaker_id, for_partition, mend._bucket(b.sample_window, now), pg_backend_pid());
        exit when found;
        perform mend._open_bucket(b.breaker_id, for_partition, b.sample_window, now);
    end loop;

    has_tripped := mend._has_tripped(b, for_partition, since => now - b.sample_window);
    if has_tripped or c.retry_after is not null then
        -- A failure of one org opens the shared circuit only if other orgs are failing too.
        if is_shared and c.org is distinct from b.org then
            if not mend._is_widespread(b, c.step, since => now - b.sample_window) then
                return;
            end if;
            c.org := b.org;
        end if;
        perform mend._trip(q, b, c, has_tripped);
    end if;
end;
$$;

-- Whether a partition's counts, over all backends, show too high a failure rate since `since`, or too many failures in
-- a row. Failures are in a row if their ticks are later than that of the last success on any backend.
create or replace function mend._has_tripped(b mend._breaker, for_partition text, since timestamptz) returns boolean
language plpgsql stable as $$
declare
    failed float8;
    calls float8;
    longest_streak bigint;
begin
    select
        sum(t.failures::float8) filter (where t.bucket > since),
        sum((t.failures + t.successes)::float8) filter (where t.bucket > since),
        sum(cardinality(t.failure_ticks))
    into failed, calls, longest_streak
    from mend._call_count t
    where t.counter_id = b.breaker_id and t.partition_key = for_partition;

    if calls >= b.min_calls and failed >= calls * b.failure_rate::float8 then
        return true;
    elsif longest_streak < b.failures then
        return false;
    end if;

    return b.failures <= (
        select count(*) from mend._call_count t, unnest(t.failure_ticks) tick
        where t.counter_id = b.breaker_id and t.partition_key = for_partition
            and tick > (
                select max(m.success_tick) from mend._call_count m
                where m.counter_id = b.breaker_id and m.partition_key = for_partition)
    );
end;
$$;

-- Whether the failures in the shared partition come from more than one or two orgs, which would get circuits of their
-- own. That is so if three orgs have failed since the last success of any org. It is also so if, among the orgs with no
-- circuit, three have failed and the failure rate of all of them together is too high.
create or replace function mend._is_widespread(b mend._breaker, for_step text, since timestamptz) returns boolean
language plpgsql stable as $$
declare
    shared_partition constant text := mend._partition_key(b.org, null, for_step);
    last_success constant bigint := (
        select max(t.success_tick) from mend._call_count t
        where t.counter_id = b.breaker_id and t.partition_key = shared_partition);
begin
    return (
        select count(*) filter (where l.last_failure > last_success) >= 3 or (
            count(*) filter (where l.failures > 0 and not l.has_circuit) >= 3
            and sum(l.calls) filter (where not l.has_circuit) >= b.min_calls
            and sum(l.failures - l.calls * b.failure_rate) filter (where not l.has_circuit) >= 0)
        from (
            select
                max(t.failure_ticks[1]) as last_failure, sum(t.failures) filter (where t.bucket > since) as failures,
                sum(t.failures + t.successes) filter (where t.bucket > since) as calls,
                exists (
                    select from mend._circuit c
                    where c.breaker_id = b.breaker_id and coalesce(c.org, '') = split_part(t.partition_key, chr(30), 1)
                        and c.step is not distinct from for_step
                ) as has_circuit
            from mend._call_count t
            where t.counter_id = b.breaker_id and t.partition_key <> shared_partition
                and split_part(t.partition_key, chr(30), 2) = coalesce(for_step, '')
            group by t.partition_key
        ) l
    ) is true;
end;
$$;

-- Opens a circuit for the partition of a failed call. If `has_tripped` is false, only the call's Retry-After asks for
-- the circuit, which then holds work back without raising an alert.
create or replace function mend._trip(q mend._queue, b mend._breaker, c mend._call, has_tripped boolean) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    opened mend._circuit;
begin
    -- If the breaker's row is locked, another failure is probably opening the circuit. If not, the next failure will.
    perform from mend._breaker s where s.breaker_id = b.breaker_id for no key update skip locked;
    if not found or (mend._circuit_of(b.breaker_id, b.org, null, null)).forced = 'closed' then
        return;
    end if;

    opened.probe_at := now + b.open_for;
    if c.retry_after is not null then
        select sum(t.successes)::integer, min(t.bucket) into opened.cycle_successes, opened.cycle_at
        from mend._call_count t
        where t.counter_id = b.breaker_id and t.partition_key = mend._partition_key(c.org, c.site, c.step)
            and t.bucket > now - b.sample_window;
        opened := mend._apply_retry_after(opened, c.retry_after, now);
    end if;

    insert into mend._circuit (
        breaker_id, org, site, step, opened_at, opened_in, troubled_at, probe_at, streak,
        credit, has_answered, ceiling, cycle, cycle_at)
    values (
        b.breaker_id, c.org, c.site, c.step, now, pg_current_xact_id(), now, opened.probe_at,
        case when has_tripped then b.failures else 1 end,
        -- The successes before a Retry-After may have been a burst that the provider will not allow again. So the
        -- credit starts at one, and not at the ceiling.
        (opened.ceiling is not null)::integer, opened.ceiling is not null,
        opened.ceiling, opened.cycle, opened.cycle_at)
    on conflict do nothing
    returning * into opened;
    if found and has_tripped then
        perform mend._alert_of_circuit(q, b, opened, is_open => true);
    end if;
end;
$$;

-- Removes this backend's latest failure from the counts of the breakers that cover a task, for when a report replaces
-- the failure that a table's trigger has just counted. If this transaction opened a circuit that the counts no longer
-- justify, the circuit and its alert are deleted too. No other transaction has seen them.
create or replace function mend._uncount_failure(f mend._failure) returns void
language plpgsql as $$
declare
    counted record;
    c mend._circuit;
begin
    for counted in
        select distinct on (s.counter_id, s.partition_key) s.counter_id, s.partition_key, s.bucket, b as breaker
        from unnest(mend._enclosing(f.org, f.site)) o (scope)
        cross join lateral (
            select * from mend._breaker_binding x where x.queue_id = f.queue_id and x.scope = o.scope offset 0
        ) g
        join mend._breaker b on b.breaker_id = g.breaker_id
        join mend._call_count s on s.counter_id = g.breaker_id
        where f.class <> 'permanent'
            and (g.step is null or g.step = f.step)
            and split_part(split_part(s.partition_key, chr(30), 1), chr(31), 1) in ('', f.org)
            and split_part(s.partition_key, chr(30), 2) in ('', f.step)
            and s.backend = pg_backend_pid() and s.failure_ticks <> '{}'
        order by s.counter_id, s.partition_key, s.failure_ticks[1] desc
    loop
        update mend._call_count t
        set failures = t.failures - 1, failure_ticks = t.failure_ticks[2:]
        where (t.counter_id, t.partition_key, t.bucket, t.backend)
            = (counted.counter_id, counted.partition_key, counted.bucket, pg_backend_pid());

        delete from mend._circuit s
        where s.breaker_id = counted.counter_id and mend._partition_key(s.org, s.site, s.step) = counted.partition_key
            and s.opened_in = pg_current_xact_id() and s.forced is null
            and not mend._has_tripped(
                counted.breaker, counted.partition_key, mend.now() - (counted.breaker).sample_window)
        returning * into c;
        if found then
            perform mend._delete_tasks(array[mend._task_of_key(0, c.org, format('outage %s', c.circuit_id))]);
        end if;
    end loop;
end;
$$;
