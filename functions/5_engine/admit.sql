-- Chooses which due tasks may start now. mend._admit locks due tasks, asks their gates (gates.sql) for capacity, and
-- moves the tasks that a gate refuses to that gate's wait list, out of the way of later claims. Sweeps and the poller
-- call it directly. A claim that cannot take the fast path comes through mend._lease_isolated, which also keeps crash
-- suspects apart. The odd-looking joins and conditions are explained under "Planner idioms" in docs/CONTRIBUTING.md.

-- Leases due tasks from a queue that may have crash suspects, which are tasks whose last lease expired. A suspect is
-- leased alone, and never to a worker that is running another suspect. So a task that kills its worker costs each task
-- that ran beside it one attempt, and not all of its attempts.
create or replace function mend._lease_isolated(
    q mend._queue, wanted integer, scopes text[], for_worker text, length interval, may_take_suspect boolean
)
returns setof mend.claimed
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    ids bigint[];
begin
    if exists (select from mend._crash_suspect s where s.queue_id = q.queue_id) then
        perform mend._clear_suspects(q.queue_id);
    end if;
    if for_worker is not null and may_take_suspect then
        may_take_suspect := not exists (
            select from mend._crash_suspect s
            where s.worker = for_worker
                and (select t.token = s.token and t.run_at > now from mend._task t where t.task_id = s.task_id));
    end if;

    ids := mend._admit(q, wanted, scopes, may_take_suspect);
    if ids <> '{}' then
        return query select * from mend._lease(ids, for_worker, length);
    end if;
    -- If the one task is a suspect, record its lease, so that this worker is given no other suspect meanwhile.
    if cardinality(ids) = 1 then
        update mend._crash_suspect s
        set worker = for_worker, token = (select t.token from mend._task t where t.task_id = ids[1])
        where s.task_id = ids[1];
    end if;
end;
$$;

-- Deletes a queue's rows of mend._crash_suspect whose tasks are no longer suspects, stopping at the first task that
-- still is one. Claims do this so that the fast path of `complete` and `fail` need not touch that table.
create or replace function mend._clear_suspects(queue bigint) returns void
language plpgsql as $$
declare
    ends_at constant timestamptz := mend._stop_at();
    s mend._crash_suspect;
begin
    for s in select * from mend._crash_suspect x where x.queue_id = queue order by x.task_id loop
        exit when (
            select t.state in ('waiting', 'running')
                and (t.token = s.token or t.failures = s.failures and t.failing_since is not null)
            from mend._task t where t.task_id = s.task_id);
        delete from mend._crash_suspect x
        where x.task_id = (
            select y.task_id from mend._crash_suspect y where y.task_id = s.task_id for update skip locked);
        exit when clock_timestamp() >= ends_at;
    end loop;
end;
$$;

-- Locks up to `wanted` due tasks that may start now, counts them against their gates, and returns their ids. Tasks that
-- a gate refuses join its wait list, so the next call does not read them again. So when time runs out, the next call
-- goes on from there.
create or replace function mend._admit(
    q mend._queue, wanted integer, scopes text[], may_take_suspect boolean default false
) returns bigint[]
language plpgsql as $$
declare
    admitted bigint[] := array[]::bigint[];
    batch integer := wanted;
    picked bigint[];
    ends_at timestamptz;
    round_began_at timestamptz;
    was_told_to_claim_again text;
    first_lists record;
    has_more_lists boolean;
    has_asked_gates boolean := false;
    has_chosen_probes boolean := false;
    alike record;
    gates mend._gate[];
    capacity mend._capacity;
    taken bigint[];
begin
    if not q.has_gates or wanted <= 0 then
        return mend._pick(q, wanted, scopes, may_take_suspect);
    end if;
    -- Return before mend._pick, which would expire overdue tasks. A claim must change nothing in a paused queue.
    if q.is_paused and exists (
        select from mend._pause p
        where p.queue_id = q.queue_id and p.scope = mend._scope_key(q.org, q.site) and p.paused_at is not null)
    then
        return admitted;
    end if;

    ends_at := mend._stop_at();
    was_told_to_claim_again := current_setting('mend.claim_again', true);
    -- Every call checks a few wait lists. The rest are checked below, and only if the due tasks run out.
    first_lists := mend._release_wait_lists(q, wanted, scopes, ends_at, max_rows => wanted + 3);
    has_more_lists := first_lists.checked >= wanted + 3;
    -- Locking a task writes to the WAL, so a large claim tries a single task at a gate that is likely to refuse it.
    if wanted > 16 then
        perform from unnest(mend._gates(q, q.org, q.site, '{""}', false)) g
        where g.is_wide and (mend._capacity_at(g, 1, '{}', is_taking => false)).slots = 0;
        batch := case when found then 1 else wanted end;
    end if;
    picked := mend._pick(q, batch, scopes, may_take_suspect);

    <<rounds>>
    loop
        round_began_at := clock_timestamp();
        if q.has_limits and cardinality(picked) > 8 then
            perform mend._add_limit_usage(q, picked[1:mend._items_before(ends_at, '500 us')]);
        end if;

        -- Tasks that agree in these four values face the same gates, so the gates are asked once for each group.
        for alike in
            select
                t.org, t.site, t.step, t.failing_since is not null as is_retry, array_agg(t.task_id order by u.n) as ids
            from unnest(picked) with ordinality u (task_id, n)
            join mend._task t on t.task_id = any (array[u.task_id])
            group by 1, 2, 3, 4
            order by min(u.n)
        loop
            if has_asked_gates and clock_timestamp() >= ends_at then
                perform mend._ask_for_another_claim(q);
                exit rounds;
            end if;
            has_asked_gates := true;
            gates := mend._gates(q, alike.org, alike.site, array['', alike.step], alike.is_retry);
            taken := alike.ids[1:wanted - cardinality(admitted)];
            if gates <> '{}' then
                capacity := mend._capacity(gates, cardinality(alike.ids), admitted);
                -- The longest due tasks may make poor probes, so start again with tasks from across the backlog.
                if capacity.is_probing and capacity.slots > 0 and (capacity.gate).is_wide and not has_chosen_probes then
                    has_chosen_probes := true;
                    picked := coalesce(
                        nullif(mend._pick_probes(q, capacity, scopes), '{}'), mend._without(picked, admitted));
                    batch := 0;
                    has_asked_gates := false;
                    continue rounds;
                end if;

                taken := taken[1:capacity.slots];
                perform mend._pass_gates(gates, taken, admitted);
                if capacity.slots < cardinality(alike.ids) then
                    -- A gate that covers the whole queue needs no wait list, since its tasks are in the way of no
                    -- others. If it has let nothing through, another claim would get nothing either.
                    if (capacity.gate).is_wide then
                        admitted := admitted || taken;
                        perform set_config('mend.claim_again', was_told_to_claim_again, true) where admitted = '{}';
                        exit rounds;
                    end if;
                    perform mend._join_wait_list(q, capacity, alike.ids[capacity.slots + 1:]);
                end if;
            end if;
            admitted := admitted || taken;
            exit rounds when cardinality(admitted) >= wanted;
        end loop;

        if cardinality(picked) >= batch then
            -- A gate that refused some tasks will probably refuse many, so each round picks four times as many, if
            -- the last round's pace leaves time for that.
            batch := least(
                greatest(batch, wanted) * 4,
                mend._items_before(ends_at, (clock_timestamp() - round_began_at) / greatest(batch, 1) * 2));
        else
            exit when not has_more_lists;
            has_more_lists := false;
            batch := wanted - cardinality(admitted);
            perform mend._release_wait_lists(q, batch, scopes, ends_at, max_rows => null);
            has_asked_gates := false;
        end if;
        picked := mend._without(mend._pick(q, batch + cardinality(admitted), scopes, may_take_suspect), admitted);
    end loop;

    -- The lists that could not move go to the back, so that a busy queue gets to them all. An idle one writes nothing.
    if admitted <> '{}' and first_lists.stuck is not null then
        update mend._wait_list l set check_at = greatest(l.check_at, mend.now())
        where l.wait_list_id = any (array(
            select s.wait_list_id from mend._wait_list s
            where s.wait_list_id = any (first_lists.stuck)
            for update skip locked));
    end if;
    return admitted;
end;
$$;

-- Locks up to `wanted` due tasks within `scopes`, longest due first. A task that has outlived its lease, deadline or
-- max_age is passed to mend._expire instead, so that expiry does not depend on a poller. It stops after about 1,000
-- of those, or when time runs out. A crash suspect is skipped, unless `may_take_suspect` is true and the suspect comes
-- first. Then it is the only task returned.
--
-- The tasks of other orgs and the skipped suspects stay where they are, and may be too many to read past within the
-- statement_timeout. The scan then stops at one of them, and the connection's next scans start after that bookmark. It
-- is dropped when a scan reaches the end, and after five minutes, since a task can become due behind it.
create or replace function mend._pick(q mend._queue, wanted integer, scopes text[], may_take_suspect boolean)
returns bigint[]
language plpgsql as $$
declare
    unrestricted constant boolean := '' = any (scopes);
    now timestamptz := mend.now();
    scan_start timestamptz := case
        when mend._scan_hint(q.queue_id) is null then '-infinity'
        else mend._advance_scan_hint(q.queue_id, is_last_scan => true)
    end;
    setting text;
    bookmark jsonb;
    after_id bigint := 0::bigint;
    ends_at timestamptz;
    t record;
    picked bigint[];
    overdue bigint[];
    expired integer := 0;
begin
    if mend._statement_timeout() is not null then
        ends_at := greatest(mend._stop_at(null), clock_timestamp() + mend._statement_timeout() / 20);
        setting := mend._bookmark_setting(q.queue_id, scopes, may_take_suspect);
        bookmark := nullif(current_setting(setting, true), '')::jsonb;
        if (bookmark ->> 'lapses_at')::timestamptz > now then
            scan_start := (bookmark ->> 'run_at')::timestamptz;
            after_id := (bookmark ->> 'task_id')::bigint;
        else
            bookmark := jsonb_build_object('lapses_at', now + interval '5 minutes');
        end if;
    end if;

    loop
        picked := array[]::bigint[];
        for t in
            select s.task_id, s.run_at, unrestricted or mend._covers(scopes, s.org, s.site) as is_ours,
                mend._is_overdue(s.state, s.stale_at, s.deadline_at, now) as is_overdue,
                s.class = 'timeout' and mend._is_crash_suspect(s.task_id, s.failures, s.failing_since) as is_suspect
            from mend._task s
            where s.queue_id = q.queue_id and s.closed_at is null and s.run_at <= now
                and (s.run_at, s.task_id) > (scan_start, after_id)
                and ((unrestricted or mend._covers(scopes, s.org, s.site))
                    and (may_take_suspect or s.class is distinct from 'timeout'
                        or mend._is_overdue(s.state, s.stale_at, s.deadline_at, now)
                        or not mend._is_crash_suspect(s.task_id, s.failures, s.failing_since))
                    or clock_timestamp() >= ends_at)
            order by s.run_at, s.task_id
            -- Overdue tasks come in crowds, so each scan reads as many more as have been expired so far.
            limit wanted + expired
            for update skip locked
        loop
            exit when cardinality(picked) >= wanted;
            if t.is_ours is not true or t.is_suspect and not may_take_suspect and t.is_overdue is not true then
                perform mend._expire_in_time(q, overdue) where overdue is not null;
                perform set_config(
                    setting, (bookmark || jsonb_build_object('run_at', t.run_at, 'task_id', t.task_id))::text, false);
                perform mend._ask_for_another_claim(q);
                return picked;
            elsif t.is_overdue then
                overdue := overdue || t.task_id;
            elsif t.is_suspect is not true then
                picked := picked || t.task_id;
            else
                -- Taken or skipped, a suspect cuts the claim short. mend.should_claim_again reads this setting.
                perform set_config('mend.claim_again', 'on', true);
                if picked = '{}' then
                    picked := array[t.task_id];
                    exit;
                end if;
            end if;
        end loop;

        if current_setting(setting, true) <> '' and overdue is null and cardinality(picked) < wanted then
            perform set_config(setting, '', false);
        end if;
        exit when overdue is null;
        expired := expired + cardinality(overdue);
        if not mend._expire_in_time(q, overdue) or expired >= 1000 then
            perform mend._ask_for_another_claim(q);
            exit;
        end if;
        overdue := null;
        now := mend.now();
    end loop;
    return picked;
end;
$$;

-- Whether a task's last lease expired, and the task has since neither made progress nor reported a failure itself.
create or replace function mend._is_crash_suspect(id bigint, failures integer, failing_since timestamptz)
returns boolean
language plpgsql stable as $$
begin
    return failing_since is not null
        and exists (select from mend._crash_suspect s where s.task_id = id and s.failures = _is_crash_suspect.failures);
end;
$$;

-- Makes up to `wanted` blocked tasks due again, from the wait lists whose gates have capacity. The tasks still have to
-- pass every gate. It checks at most `max_rows` lists, earliest check_at first. Returns how many it `checked`, and
-- those that are `stuck`, which it has neither locked nor written.
--
-- With no `max_rows` it goes on until `ends_at`. Nothing records how far it got, so all but the first lists come in
-- random order. Otherwise those at the back might never be reached.
create or replace function mend._release_wait_lists(
    q mend._queue, wanted integer, scopes text[], ends_at timestamptz, max_rows integer,
    out checked integer, out stuck bigint[]
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    wait_list mend._wait_list;
    capacity mend._capacity;
    released integer;
begin
    checked := 0;
    for wait_list in
        select * from (
            select * from mend._wait_list l
            where l.queue_id = q.queue_id and l.check_at <= now
            order by l.check_at
            limit max_rows
        ) s
        order by least(row_number() over (order by s.check_at), coalesce(max_rows, 32)), random()
    loop
        exit when wanted <= 0 or checked > 0 and clock_timestamp() >= ends_at;
        if mend._is_stuck(wait_list.gate) then
            checked := checked + 1;
            stuck := stuck || wait_list.wait_list_id;
            continue;
        end if;
        perform from mend._wait_list l where l.wait_list_id = wait_list.wait_list_id for update skip locked;
        continue when not found;
        checked := checked + 1;

        capacity := mend._capacity_at(wait_list.gate, wanted, '{}', is_taking => true);
        if capacity.slots = 0 then
            update mend._wait_list l set check_at = capacity.opens_at
            where l.wait_list_id = wait_list.wait_list_id and l.check_at <> capacity.opens_at;
            continue;
        end if;

        released := mend._unblock(
            q, wait_list.wait_list_id, least(capacity.slots, wanted), scopes, ends_at,
            case when capacity.is_probing then
                mend._choose_probes((wait_list.gate).id, capacity.slots, array(
                    select p.task_id from mend._blocked_task p where p.wait_list_id = wait_list.wait_list_id
                    order by p.due_since limit mend._items_before(ends_at, '100 us')))
            end);
        wanted := wanted - released;
        delete from mend._wait_list l
        where l.wait_list_id = wait_list.wait_list_id
            and not exists (select from mend._blocked_task p where p.wait_list_id = l.wait_list_id);
        update mend._wait_list l set check_at = now where l.wait_list_id = wait_list.wait_list_id and l.check_at <> now;
        -- Released tasks get their old run_at back. A scan that began at the scan start hint would miss them.
        perform set_config(mend._scan_hint_setting(q.queue_id), '', false) where released > 0;
    end loop;
end;
$$;

-- Moves locked tasks to a wait list of the gate that refused them. If another transaction has locked the gate's list,
-- this makes a second list instead of waiting.
create or replace function mend._join_wait_list(q mend._queue, capacity mend._capacity, ids bigint[]) returns void
language plpgsql as $$
declare
    wait_list bigint;
begin
    update mend._wait_list l set check_at = capacity.opens_at
    where l.wait_list_id = (
        select s.wait_list_id from mend._wait_list s
        where (s.gate).id = (capacity.gate).id and (s.gate).part = (capacity.gate).part
            and (s.gate).kind = (capacity.gate).kind and coalesce(s.queue_id = q.queue_id, false)
        limit 1
        for update skip locked)
    returning l.wait_list_id into wait_list;
    if not found then
        insert into mend._wait_list (queue_id, gate, check_at) values (q.queue_id, capacity.gate, capacity.opens_at)
        returning wait_list_id into wait_list;
    end if;
    perform mend._block(ids, wait_list);
end;
$$;

-- Chooses and locks the due tasks that will probe a circuit that covers the whole queue. Only the two ends of a long
-- backlog are read, so it may find none within `scopes`.
create or replace function mend._pick_probes(q mend._queue, capacity mend._capacity, scopes text[]) returns bigint[]
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    at_each_end constant integer := (mend._items_before(mend._stop_at(), '100 us') + 1) / 2;
    chosen bigint[];
begin
    with due as not materialized (
        select t.task_id, t.run_at, not mend._is_overdue(t.state, t.stale_at, t.deadline_at, now)
            and mend._covers(scopes, t.org, t.site) as fits
        from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
    )
    select mend._choose_probes((capacity.gate).id, capacity.slots, array(
        select e.task_id from (
            (select * from due d order by d.run_at, d.task_id limit at_each_end)
            union all
            (select * from due d order by d.run_at desc, d.task_id desc limit at_each_end)
        ) e
        where e.fits))
    into chosen;

    return array(
        select t.task_id from mend._task t
        where t.task_id = any (chosen) and t.state = 'waiting' and t.run_at <= now
        for update skip locked);
end;
$$;

-- Which tasks of a backlog should probe a circuit next. The head of a backlog may be all one org's, or all tasks with
-- one bug. So the org with the fewest failed probes goes first, and among its tasks that have failed least, successive
-- probes come from the start, the end, the middle, the quarters and so on. Every third probe is a task that has failed
-- before, if there is one, since only a repeated failure distinguishes a bug from an outage.
create or replace function mend._choose_probes(circuit bigint, wanted integer, backlog bigint[]) returns bigint[]
language plpgsql stable as $$
declare
    sent constant integer := (select c.probes_sent from mend._circuit c where c.circuit_id = circuit);
    nth constant integer := sent - sent / 3;
    -- How far into the backlog to go. Reversing the bits of a counter gives 0, 1, 1/2, 1/4, 3/4, 1/8 and so on.
    fraction constant float8 := case
        when nth < 2 then nth
        else reverse((nth - 1)::bit(24)::text)::bit(24)::integer / 2 ^ 24
    end;
begin
    return array(
        select r.task_id
        from (
            select s.task_id, s.tier, row_number() over peers - 1 as place, count(*) over (partition by s.tier) as size
            from (
                -- A failed probe spends no attempt, so failures less attempts estimates an org's failed probes.
                select t.task_id, array[
                    sum(t.failures - t.attempt) over (partition by t.org), sum(t.failures) over (partition by t.org),
                    case when sent % 3 = 2 and t.class is null then 2147483647 else t.failures end
                ] as tier
                from mend._task t
                where t.task_id = any (backlog) and t.state = 'waiting'
            ) s
            window peers as (partition by s.tier order by s.task_id)
        ) r
        order by r.tier, abs(r.place - fraction * (r.size - 1)), r.place
        limit wanted);
end;
$$;
