-- Leases due tasks from a queue that may have suspects. A suspect goes out alone, and never to a worker that has
-- another, so a task that kills its worker costs each neighbour one attempt and not all of them.
create or replace function mend._lease_isolated(
    q mend._queue, wanted integer, scopes text[], holder text, length interval, may_take_suspect boolean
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
    if holder is not null and may_take_suspect then
        may_take_suspect := not exists (
            select from mend._crash_suspect s
            where s.worker = holder
                and (select t.token = s.token and t.run_at > now from mend._task t where t.task_id = s.task_id));
    end if;

    ids := mend._admit(q, wanted, scopes, may_take_suspect);
    if ids <> '{}' then
        return query select * from mend._lease(ids, holder, length);
    end if;
    if cardinality(ids) = 1 then
        update mend._crash_suspect s set worker = holder, token = (select t.token from mend._task t where t.task_id = ids[1])
        where s.task_id = ids[1];
    end if;
end;
$$;

-- Forgets a queue's suspects that are so no longer, as far as the first that still is. Claims do this, so that the
-- everyday task need not look here when it ends.
create or replace function mend._clear_suspects(queue bigint) returns void
language plpgsql as $$
declare
    s mend._crash_suspect;
begin
    for s in select * from mend._crash_suspect x where x.queue_id = queue order by x.task_id loop
        exit when (
            select t.state in ('waiting', 'running')
                and (t.token = s.token or t.failures = s.failures and t.failing_since is not null)
            from mend._task t where t.task_id = s.task_id);
        delete from mend._crash_suspect x
        where x.task_id = (select y.task_id from mend._crash_suspect y where y.task_id = s.task_id for update skip locked);
    end loop;
end;
$$;

-- Locks the due tasks that may start now, and takes them through their gates. Claims, sweeps and the poller all
-- come through here. Tasks that a gate turns away join its line, so the next call does not meet them again.
create or replace function mend._admit(
    q mend._queue, wanted integer, scopes text[], may_take_suspect boolean default false
) returns bigint[]
language plpgsql as $$
declare
    admitted bigint[] := array[]::bigint[];
    batch integer := wanted;
    picked bigint[];
    more_lines boolean;
    has_chosen_probes boolean := false;
    lane record;
    gates mend._gate[];
    capacity mend._capacity;
    taken bigint[];
begin
    if not q.has_gates or wanted <= 0 then
        return mend._pick(q, wanted, scopes, may_take_suspect);
    end if;
    -- Picking would hand late tasks to the watchdog, and a claim leaves a paused queue alone.
    if q.is_paused and exists (
        select from mend._pause p
        where p.queue_id = q.queue_id and p.scope = mend._scope_key(q.org, q.site) and p.paused_at is not null)
    then
        return admitted;
    end if;

    -- A few lines get their turn in every call, and the rest only if there is nothing else to do.
    more_lines := mend._release_wait_lists(q, wanted, scopes, wanted + 3) >= wanted + 3;
    picked := mend._pick(q, batch, scopes, may_take_suspect);

    <<rounds>>
    loop
        for lane in
            select
                t.org, t.site, t.step, t.failing_since is not null as is_retry, array_agg(t.task_id order by u.n) as ids
            from unnest(picked) with ordinality u (task_id, n)
            join mend._task t on t.task_id = any (array[u.task_id])
            group by 1, 2, 3, 4
            order by min(u.n)
        loop
            gates := mend._gates(q, lane.org, lane.site, array['', lane.step], lane.is_retry);
            taken := lane.ids[1:wanted - cardinality(admitted)];
            if gates <> '{}' then
                capacity := mend._capacity(gates, cardinality(lane.ids), admitted);
                if capacity.is_probing and capacity.slots > 0 and (capacity.gate).is_wide and not has_chosen_probes then
                    has_chosen_probes := true;
                    picked := mend._pick_probes(q, capacity, scopes);
                    batch := 0;
                    continue rounds;
                end if;

                taken := taken[1:capacity.slots];
                perform mend._pass_gates(gates, taken, admitted);
                if capacity.slots < cardinality(lane.ids) then
                    -- A gate before the whole queue needs no line, since nothing could get past those who wait.
                    if (capacity.gate).is_wide then
                        return admitted || taken;
                    end if;
                    perform mend._join_wait_list(q, capacity, lane.ids[capacity.slots + 1:]);
                end if;
            end if;
            admitted := admitted || taken;
            exit rounds when cardinality(admitted) >= wanted;
        end loop;

        if cardinality(picked) < batch then
            exit when not more_lines;
            more_lines := false;
            perform mend._release_wait_lists(q, wanted - cardinality(admitted), scopes, 1000);
        end if;
        -- Where some were turned away there are likely to be many.
        batch := least(greatest(batch, wanted)::bigint * 4, 10000)::integer;
        picked := mend._without(mend._pick(q, batch + cardinality(admitted), scopes, may_take_suspect), admitted);
    end loop;
    return admitted;
end;
$$;

-- Locks up to `wanted` due tasks within `scopes`, longest due first. Any that have outlived a lease, a deadline or
-- max_age go to the watchdog instead, so that none waits for a poller.
-- A suspect is passed over, unless it may be taken and is the first. Then it is the only one.
create or replace function mend._pick(q mend._queue, wanted integer, scopes text[], may_take_suspect boolean)
returns bigint[]
language plpgsql as $$
declare
    unrestricted constant boolean := '' = any (scopes);
    now timestamptz := mend.now();
    scan_start constant timestamptz := case
        when mend._scan_hint(q.queue_id) is null then '-infinity'
        else mend._advance_scan_hint(q.queue_id, is_last_scan => true)
    end;
    t record;
    fit bigint[];
    overdue bigint[];
    expired integer := 0;
begin
    loop
        fit := array[]::bigint[];
        for t in
            select s.task_id, mend._is_overdue(s.state, s.stale_at, s.deadline_at, now) as is_overdue,
                s.class = 'timeout' and mend._is_crash_suspect(s.task_id, s.failures, s.failing_since) as is_suspect
            from mend._task s
            where s.queue_id = q.queue_id and s.closed_at is null and s.run_at between scan_start and now
                and (unrestricted or mend._covers(scopes, s.org, s.site))
                and (may_take_suspect or s.class is distinct from 'timeout'
                    or mend._is_overdue(s.state, s.stale_at, s.deadline_at, now)
                    or not mend._is_crash_suspect(s.task_id, s.failures, s.failing_since))
            order by s.run_at, s.task_id
            limit wanted
            for update skip locked
        loop
            if t.is_overdue then
                overdue := overdue || t.task_id;
            elsif t.is_suspect is not true then
                fit := fit || t.task_id;
            elsif fit = '{}' then
                fit := array[t.task_id];
                exit;
            end if;
        end loop;

        exit when overdue is null;
        perform mend._expire(q, overdue);
        expired := expired + cardinality(overdue);
        exit when expired >= 1000;
        overdue := null;
        now := mend.now();
    end loop;
    return fit;
end;
$$;

-- Whether a task lost its last lease, and has since neither got further nor lived to report a failure.
create or replace function mend._is_crash_suspect(id bigint, failures integer, failing_since timestamptz) returns boolean
language plpgsql stable as $$
begin
    return failing_since is not null
        and exists (select from mend._crash_suspect s where s.task_id = id and s.failures = _is_crash_suspect.failures);
end;
$$;

-- Lets up to `wanted` tasks out of the lines whose gates have room, looking at `max_rows` lines, those longest
-- unattended first. They still have to pass every gate. Returns how many lines it looked at.
create or replace function mend._release_wait_lists(q mend._queue, wanted integer, scopes text[], max_rows integer) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    wait_list mend._wait_list;
    capacity mend._capacity;
    released integer;
    looked_at integer := 0;
begin
    for wait_list in
        select * from mend._wait_list l
        where l.queue_id = q.queue_id and l.check_at <= now
        order by l.check_at
        limit max_rows
    loop
        exit when wanted <= 0;
        perform from mend._wait_list l where l.wait_list_id = wait_list.wait_list_id for update skip locked;
        continue when not found;
        looked_at := looked_at + 1;

        capacity := mend._capacity_at(wait_list.gate, wanted, '{}', is_taking => true);
        if capacity.slots = 0 then
            update mend._wait_list l set check_at = capacity.opens_at
            where l.wait_list_id = wait_list.wait_list_id and l.check_at <> capacity.opens_at;
            continue;
        end if;

        released := mend._unblock(wait_list.wait_list_id, least(capacity.slots, wanted), scopes, case when capacity.is_probing then
            mend._choose_probes(
                (wait_list.gate).id, capacity.slots,
                array(
                    select p.task_id from mend._blocked_task p where p.wait_list_id = wait_list.wait_list_id
                    order by p.due_since limit 10000))
        end);
        wanted := wanted - released;
        delete from mend._wait_list l
        where l.wait_list_id = wait_list.wait_list_id and not exists (select from mend._blocked_task p where p.wait_list_id = l.wait_list_id);
        update mend._wait_list l set check_at = now where l.wait_list_id = wait_list.wait_list_id and l.check_at <> now;
        -- They are below any low-water mark.
        perform set_config(mend._scan_hint_setting(q.queue_id), '', false) where released > 0;
    end loop;
    return looked_at;
end;
$$;

-- Locks the due tasks that should probe a circuit before the whole queue, from the two ends of a long backlog.
create or replace function mend._pick_probes(q mend._queue, capacity mend._capacity, scopes text[]) returns bigint[]
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    chosen bigint[];
begin
    with due as not materialized (
        select t.task_id, t.run_at from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
            and not mend._is_overdue(t.state, t.stale_at, t.deadline_at, now) and mend._covers(scopes, t.org, t.site)
    )
    select mend._choose_probes((capacity.gate).id, capacity.slots, array(
        (select d.task_id from due d order by d.run_at, d.task_id limit 5000)
        union all
        (select d.task_id from due d order by d.run_at desc, d.task_id desc limit 5000)))
    into chosen;

    return array(
        select t.task_id from mend._task t
        where t.task_id = any (chosen) and t.state = 'waiting' and t.run_at <= now
        for update skip locked);
end;
$$;

-- Which of a backlog's tasks should probe a circuit next. The head of a backlog may be all one org, or all buggy,
-- so orgs take turns, and tasks are taken from the start, the end, the middle, the quarters and so on, among those
-- that have failed least.
-- Every third has failed before, if any has, since only trying one again tells a bug from an outage.
create or replace function mend._choose_probes(circuit bigint, wanted integer, backlog bigint[]) returns bigint[]
language plpgsql stable as $$
declare
    sent constant integer := (select c.probes_sent from mend._circuit c where c.circuit_id = circuit);
    turn constant integer := sent - sent / 3;
    -- 0, 1, 1/2, 1/4, 3/4, 1/8...: the bits of the turn, read backwards.
    fraction constant float8 := case
        when turn < 2 then turn
        else reverse((turn - 1)::bit(24)::text)::bit(24)::integer / 2 ^ 24
    end;
begin
    return array(
        select r.task_id
        from (
            select s.task_id, s.tier, row_number() over peers - 1 as place, count(*) over (partition by s.tier) as size
            from (
                -- Failures that spent no attempt are the turns that an org has had.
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

-- Puts locked tasks in a line at the gate that has no room for them.
create or replace function mend._join_wait_list(q mend._queue, capacity mend._capacity, ids bigint[]) returns void
language plpgsql as $$
declare
    wait_list bigint;
begin
    update mend._wait_list l set check_at = capacity.opens_at
    where l.wait_list_id = (
        select s.wait_list_id from mend._wait_list s
        where (s.gate).id = (capacity.gate).id and (s.gate).part = (capacity.gate).part and (s.gate).kind = (capacity.gate).kind
            and coalesce(s.queue_id = q.queue_id, false)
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
