-- Records what attempts cost, and keeps the runs of a sweep within their caps, which are a run's own budget and those
-- of `set_budget`. A run reserves an estimate for each item that it has leased, and the real cost replaces that when
-- the attempt ends. Reservations are not stored but counted from the leases, so none can leak. `next_items` asks
-- mend._allowance how many items to hand out, and the end of an attempt is charged through mend._charge. For `offset 0`
-- and the like, see "Planner idioms" in docs/CONTRIBUTING.md.

create or replace function mend.set_budget(
    queue text,
    amount numeric,
    per interval,
    org text default null,
    site text default null,
    reason text default null,
    time_zone text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._require_kind(q, 'sweep'), mend._require(amount is not null, 'amount', amount, 'a number');
    perform mend._set('set_budget', 'mend._budget', q, scope,
        jsonb_build_object('per', mend._duration(coalesce(per, '0'), 'per', '1 second')),
        jsonb_build_object('amount', mend._amount(amount, 'amount')) || mend._calendar(per, time_zone), null, reason);
end;
$$;

comment on function mend.set_budget is
'Caps what all runs of a sweep may spend in any period of length `per`. A sweep can have one budget for '
'each period. With `time_zone`, periods follow the calendar there: a day begins at midnight, a week on Monday and a '
'month on the 1st. Role: admin.';

create or replace function mend.unset_budget(
    queue text,
    per interval default null,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return mend._unset('unset_budget', 'mend._budget', q, scope,
        jsonb_strip_nulls(jsonb_build_object('per', mend._duration(per, 'per'))), reason);
end;
$$;

comment on function mend.unset_budget is 'Removes the budget for one period, or all of them. Role: admin.';

create or replace function mend.budgets(only_queue text default null)
returns table (
    queue text, org text, site text, amount numeric, per interval, time_zone text, spent numeric, period text
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
begin
    return query
    select q.name, b.org, b.site, b.amount, coalesce(b.calendar_period, b.per), b.time_zone,
        case when mend._covers(scopes, b.org, b.site)
            then mend._spent(q.queue_id, b.scope, mend._period_start(b, mend.now())) end,
        mend._period_in_words(b)
    from mend._queues_to_read(only_queue, scopes) q
    join mend._budget b on b.queue_id = any (array[q.queue_id])
    where mend._overlaps(scopes, b.org, b.site)
    order by q.name, b.scope, b.per;
end;
$$;

comment on function mend.budgets is
'The budgets of one sweep or all, with what has been `spent` in the present period. That is null for a budget which '
'other orgs share. `period` says `per` and `time_zone` in words. Role: viewer.';

-- A budget's period in the largest unit that is exact, as "in any 60 hours" or "per calendar month (Asia/Tokyo)".
create or replace function mend._period_in_words(b mend._budget) returns text
language sql stable as $$
    select case
        when b.time_zone is null then 'in any ' || w.span
        else format('per calendar %s%s (%s)', case when n <> 1 then 'period of ' end, w.span, b.time_zone)
    end
    from (values ('month', null), ('week', 604800), ('day', 86400), ('hour', 3600), ('minute', 60), ('second', 1))
        as u (name, seconds)
    cross join trim_scale(coalesce(extract(epoch from b.per) / u.seconds, mend._months(b.calendar_period))) as n
    cross join lateral (select case when n = 1 then u.name else n || ' ' || u.name || 's' end as span) as w
    where n > 0 and (n % 1 = 0 or u.seconds = 1)
        and (b.time_zone is not null or u.name <> 'week' and (u.name, n) <> ('day', 1))
    order by u.seconds desc nulls first
    limit 1;
$$;

-- The columns of mend._budget that make it follow the calendar of a time zone, or none if no zone is given.
create or replace function mend._calendar(per interval, time_zone text) returns jsonb
language plpgsql stable as $$
declare
    months constant integer := mend._months(per);
    seconds constant numeric := extract(epoch from per - make_interval(months => months));
    zone_name text;
begin
    if time_zone is null then
        return jsonb_build_object();
    end if;
    -- PostgreSQL would take more, but it reads '+02' as west of Greenwich, and 'CET' as having no summer time.
    select z.name into zone_name from pg_timezone_names z
    where lower(z.name) = lower(time_zone)
        and (z.name in ('UTC', 'GMT') or z.name not in (select a.abbrev from pg_timezone_abbrevs a));
    perform
        mend._require(found, 'time_zone', time_zone, 'the name of a time zone, such as Europe/Berlin or UTC'),
        mend._require(
            case when months <> 0 then seconds = 0
                else seconds % 86400 = 0 or (seconds % 60 = 0 and 86400 % seconds = 0) end,
            'per', per, 'whole months, whole days, or whole minutes that divide a day, since a time_zone is given');
    return jsonb_build_object('time_zone', zone_name, 'calendar_period', per);
end;
$$;

-- The whole months of an interval, its years included.
create or replace function mend._months(span interval) returns integer
language sql immutable as $$
    select (extract(year from span) * 12 + extract(month from span))::integer;
$$;

-- The first moment whose spending counts toward a budget at the time `now`.
create or replace function mend._period_start(b mend._budget, now timestamptz) returns timestamptz
language plpgsql stable as $$
declare
    -- A Monday that begins a year. Periods of several days, weeks or months are counted from it.
    origin constant timestamp := make_timestamp(2001, 1, 1, 0, 0, 0);
    months constant integer := mend._months(b.calendar_period);
    local_start timestamp;
    by_former_offset timestamptz;
begin
    if b.time_zone is null then
        return now - b.per + interval '1 microsecond';
    elsif months = 0 then
        local_start := date_bin(b.calendar_period, now at time zone b.time_zone, origin);
    else
        local_start := date_trunc('month', now at time zone b.time_zone);
        local_start := local_start - make_interval(months => mend._months(age(local_start, origin)) % months);
    end if;

    -- When the clocks go back a local time comes twice, and PostgreSQL takes the second. The period began at the first.
    by_former_offset := ((local_start - interval '24 hours') at time zone b.time_zone) + interval '24 hours';
    return least(
        local_start at time zone b.time_zone,
        case when by_former_offset at time zone b.time_zone = local_start then by_former_offset end);
end;
$$;

-- What a run expects an item to cost, or null if it has no item_cost and has seen no cost. The highest cost so far is
-- used, since with the mean every second batch would overspend. The mean matters where `add_cost` reports an item's
-- cost in pieces.
create or replace function mend._estimate(r mend._run) returns numeric
language sql immutable as $$
    select nullif(greatest(
        r.item_cost, r.highest_cost,
        case when r.item_cost = 0 then
            trim_scale(trunc(
                (r.cost - r.setup_cost - r.assumed_cost) / nullif(r.succeeded + r.failed + r.other_priced, 0), 12
            ))
        end
    ), 0);
$$;

-- The caps on a run, each with what has been spent under it. The run's own budget has no scope.
create or replace function mend._caps(r mend._run, now timestamptz)
returns table (scope text, amount numeric, spent numeric)
language sql stable as $$
    select
        null as scope, r.budget as amount,
        s.cost + (
            select coalesce(sum(p.amount), 0) from mend._pending_charge as p
            where p.queue_id = r.queue_id and p.run_id = r.run_id
        ) as spent
    from mend._run as s
    where s.run_id = r.run_id and r.budget is not null
    union all
    select b.scope, b.amount, mend._spent(r.queue_id, b.scope, b.since) as spent
    from unnest(mend._enclosing(r.org, r.site)) as o (scope)
    cross join lateral (
        select x.scope, x.amount, mend._period_start(x, now) as since from mend._budget as x
        where x.queue_id = r.queue_id and x.scope = o.scope offset 0
    ) as b;
$$;

-- What a sweep has spent within a scope since a time.
create or replace function mend._spent(queue bigint, scope text, since timestamptz) returns numeric
language plpgsql stable as $$
begin
    return (
        select coalesce(sum(s.amount), 0) from mend._spend s
        where s.queue_id = queue and s.minute > since - interval '1 minute' and s.last_at >= since
            and mend._covers(array[scope], s.org, s.site)
    ) + (
        select coalesce(sum(p.amount), 0) from mend._pending_charge p
        where p.queue_id = queue and p.charged_at >= since and mend._covers(array[scope], p.org, p.site));
end;
$$;

-- What its caps allow a run. `affordable` is how many more items it can pay for, and `at_once` how many of those it may
-- have now, which is fewer while costs are uncertain. Both are null with no cap. `is_overcommitted` says that the items
-- that are out would pass a cap. Spending and reservations are read in one statement, so an item that is charged
-- meanwhile counts exactly once.
create or replace function mend._allowance(
    r mend._run, out affordable numeric, out at_once numeric, out is_overcommitted boolean
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    estimate numeric := mend._estimate(r);
    sweeps_estimate numeric;
    own_items numeric;
    has_unpriced_items boolean;
begin
    if r.budget is null and not exists (select from mend._budget b where b.queue_id = r.queue_id) then
        return;
    end if;

    -- A run that knows no cost goes by the run that spent last, or each new run would pass a cap by one more item.
    select mend._estimate(x) into sweeps_estimate from mend._run x
    where x.run_id = (
        select s.run_id from mend._spend s where s.queue_id = r.queue_id order by s.minute desc, s.run_id desc limit 1);
    estimate := coalesce(estimate, sweeps_estimate);

    with leased as (
        select t.run_id, t.org, t.site, count(*) as items,
            coalesce((select mend._estimate(s) from mend._run s where s.run_id = t.run_id), sweeps_estimate) as price
        from mend._leased_items(r.queue_id) t
        group by t.run_id, t.org, t.site
    )
    select
        min(case
            when c.amount <= u.used then 0
            -- An untouched cap allows one item, or a single dear one would stop every later run for good.
            else greatest(div(c.amount - u.used, estimate), case when u.used = 0 and r.item_cost = 0 then 1 end)
        end) filter (where estimate is not null or c.amount <= u.used),
        bool_or(u.used > c.amount), bool_or(u.is_unpriced),
        (select coalesce(sum(l.items), 0) from leased l where l.run_id = r.run_id)
    into affordable, is_overcommitted, has_unpriced_items, own_items
    from mend._caps(r, now) c
    cross join lateral (
        select c.spent + coalesce(sum(l.items * l.price), 0) as used, bool_or(l.price is null) as is_unpriced
        from leased l
        where case when c.scope is null then l.run_id = r.run_id else mend._covers(array[c.scope], l.org, l.site) end
    ) u;

    at_once := case
        -- The sweep's budgets are all for other orgs.
        when is_overcommitted is null then null
        -- An item that nobody can put a price on may use up all that is left.
        when has_unpriced_items then 0
        when r.item_cost > 0 then affordable
        -- A few cheap items say little of the rest. So a run has out at most one item more than its spending so far
        -- would pay for, and leaves room for their costs to double.
        else greatest(least(
            ceil(affordable / 2), 1 + coalesce(div(r.cost - r.setup_cost, mend._estimate(r)), 0) - own_items), 0)
    end;
end;
$$;

-- How many more items a run can pay for, under its own budget and the queue's budgets; null for any number.
create or replace function mend._affordable(r mend._run) returns numeric
language sql as $$
    select (mend._allowance(r)).affordable;
$$;

-- The leased tasks of a queue. The test of mend._alarm_at lets the index _task_alarm find them, in which a sweep has
-- few other tasks.
create or replace function mend._leased_items(queue bigint) returns setof mend._task
language sql stable as $$
    select * from mend._task as t where t.queue_id = queue and mend._alarm_at(t) is not null and t.token is not null;
$$;

-- Charges failed attempts, and marks a run as active if its own worker reported the failure. An attempt that was ended
-- by its lease, its deadline or an operator may well have been paid for, so with no cost given it is charged what was
-- reserved. Any other failure with no cost given is free.
create or replace function mend._charge_failures(reports mend._report[]) returns void
language plpgsql as $$
begin
    perform mend._charge(
        array_agg(e.task_id),
        array_agg(case when e.origin in ('lease', 'deadline', 'operator') then e.cost else coalesce(e.cost, 0) end),
        is_success => false, is_pending => bool_and(e.origin is not distinct from 'operator' and e.cost is null))
    from unnest(reports) e;

    update mend._run r
    set active_at = mend.now()
    where r.run_id = any (array(
        select t.run_id
        from unnest(reports) e
        join mend._task t on t.task_id = any (array[e.task_id])
        where e.origin is null));
end;
$$;

-- What an attempt that was cut off is taken to have cost: the run's estimate, or null if the run has no cap.
create or replace function mend._assumed_cost(r mend._run) returns numeric
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    return case when exists (select from mend._caps(r, now)) then mend._estimate(r) end;
end;
$$;

-- Adds the cost of attempts that are ending to their tasks and to the runs that leased them, and counts their outcomes
-- in those runs. `costs` is parallel to `ids`. A null stands for the run's item_cost or, if a capped run has none and
-- the attempt was cut off, for its estimate. `is_success` is null for attempts that neither succeeded nor failed.
--
-- `is_pending` is for attempts that are cut off with no cost given, by a caller whose transaction may stay open. A lock
-- on the run would stop all its other items, so the charge is left in mend._pending_charge. Caps and statistics count
-- it there until mend._apply_pending_charges moves it.
create or replace function mend._charge(
    ids bigint[], costs numeric[], is_success boolean, is_pending boolean default false
) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    bill record;
    r mend._run;
begin
    for bill in
        select
            c.run_id, count(*) as items, count(c.cost) as priced, sum(c.amount) as amount, max(c.cost) as highest_cost,
            coalesce(sum(c.amount) filter (where c.cost is null), 0) as assumed_cost,
            array_agg(c.task_id) as task_ids, array_agg(c.amount) as amounts
        from (
            -- A task keeps its run_id after its lease ends, but the run pays only while it has the lease.
            select t.task_id, case when t.token is not null then t.run_id end as run_id, u.cost, coalesce(u.cost, (
                select case when is_success or s.item_cost > 0 then s.item_cost else mend._assumed_cost(s) end
                from mend._run s where s.run_id = t.run_id and t.token is not null
            ), 0) as amount
            from unnest(ids, costs) u (task_id, cost)
            join mend._task t on t.task_id = any (array[u.task_id])
        ) c
        group by c.run_id
        order by c.run_id
    loop
        update mend._task t
        set cost = coalesce(t.cost, 0) + u.amount
        from unnest(bill.task_ids, bill.amounts) u (task_id, amount)
        where t.task_id = any (array[u.task_id]);
        if is_pending then
            insert into mend._pending_charge (queue_id, run_id, org, site, charged_at, amount, failed)
            select s.queue_id, s.run_id, s.org, s.site, now, bill.amount,
                case when not is_success then bill.items else 0 end
            from mend._run s where s.run_id = bill.run_id;
            continue;
        end if;
        update mend._run s
        set succeeded = s.succeeded + case when is_success then bill.items else 0 end,
            failed = s.failed + case when not is_success then bill.items else 0 end,
            other_priced = s.other_priced + case when is_success is null then bill.priced else 0 end,
            refusals = case when is_success then 0 else s.refusals end,
            highest_cost = greatest(s.highest_cost, bill.highest_cost),
            assumed_cost = s.assumed_cost + bill.assumed_cost,
            cost = s.cost + bill.amount, active_at = case when is_success then now else s.active_at end
        where s.run_id = bill.run_id
        returning * into r;
        if found and bill.amount > 0 then
            perform mend._note_spending(r, bill.amount, now);
        end if;
    end loop;
end;
$$;

-- Moves a run's pending charges into its row, and returns the run as it then is.
create or replace function mend._apply_pending_charges(r mend._run) returns mend._run
language plpgsql as $$
declare
    charge mend._pending_charge;
begin
    for charge in
        select * from mend._pending_charge p where p.queue_id = r.queue_id and p.run_id = r.run_id order by p.charge_id
    loop
        -- The run is locked first, so of two callers only one finds the charge to delete.
        select * into r from mend._run s where s.run_id = r.run_id for no key update;
        delete from mend._pending_charge p
        where p.queue_id = r.queue_id and p.run_id = r.run_id and p.charge_id = charge.charge_id;
        continue when not found;
        update mend._run s
        set cost = s.cost + charge.amount, assumed_cost = s.assumed_cost + charge.amount,
            failed = s.failed + charge.failed
        where s.run_id = r.run_id
        returning * into r;
        perform mend._note_spending(r, charge.amount, charge.charged_at) where charge.amount > 0;
    end loop;
    return r;
end;
$$;

-- Adds what a run has spent to mend._spend, which the budgets that span runs read, and marks the run if that has passed
-- a cap.
create or replace function mend._note_spending(r mend._run, spent numeric, spent_at timestamptz) returns void
language plpgsql as $$
begin
    insert into mend._spend as s (run_id, queue_id, org, site, minute, last_at, amount)
    values (r.run_id, r.queue_id, r.org, r.site, date_bin('1 minute', spent_at, 'epoch'), spent_at, spent)
    on conflict (queue_id, minute, run_id) do update
    set last_at = greatest(s.last_at, excluded.last_at), amount = s.amount + excluded.amount;

    if exists (select from mend._caps(r, mend.now()) c where c.spent > c.amount) then
        update mend._run s set has_overspent = true where s.run_id = r.run_id;
    end if;
end;
$$;
