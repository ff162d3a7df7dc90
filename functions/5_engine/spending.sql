-- Records what attempts cost, and keeps the runs of a sweep within their budgets. A run reserves its item_cost for each
-- item that it has leased, and the real cost replaces that when the attempt ends. Reservations are not stored but
-- counted from the leases, so none can leak. `next_items` asks mend._affordable how many items to hand out, and the end
-- of an attempt is charged through mend._charge. For `offset 0` and the like, see "Planner idioms" in
-- docs/CONTRIBUTING.md.

create or replace function mend.set_budget(
    queue text,
    amount numeric,
    per interval,
    org text default null,
    site text default null,
    reason text default null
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
        jsonb_build_object('amount', mend._amount(amount, 'amount')), null, reason);
end;
$$;

comment on function mend.set_budget is
'Caps what all runs of a sweep may spend in any period of length `per`. A sweep can have one budget for '
'each period. Role: admin.';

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

-- How many more items a run can pay for, under its own budget and the queue's budgets; null for any number. Spending
-- and reservations are read in one statement, so an item that is charged meanwhile counts exactly once.
create or replace function mend._affordable(r mend._run) returns numeric
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    remaining numeric;
begin
    if r.budget is null and not exists (select from mend._budget b where b.queue_id = r.queue_id) then
        return null;
    end if;

    with reserved as (
        select
            t.run_id, t.org, t.site,
            (select s.item_cost from mend._run s where s.run_id = t.run_id) * count(*) as amount
        from mend._leased_items(r.queue_id) t
        group by t.run_id, t.org, t.site
    )
    select least(
        r.budget - (select s.cost from mend._run s where s.run_id = r.run_id)
            - (select coalesce(sum(v.amount), 0) from reserved v where v.run_id = r.run_id),
        min(b.amount
            - (select coalesce(sum(v.amount), 0) from reserved v where mend._covers(array[b.scope], v.org, v.site))
            - (
                select coalesce(sum(s.amount), 0) from mend._spend s
                where s.queue_id = r.queue_id and s.minute > now - b.per - interval '1 minute'
                    and s.last_at > now - b.per and mend._covers(array[b.scope], s.org, s.site)
            ))
    )
    into remaining
    from unnest(mend._enclosing(r.org, r.site)) o (scope)
    cross join lateral (select * from mend._budget x where x.queue_id = r.queue_id and x.scope = o.scope offset 0) b;

    return case when remaining <= 0 then 0 when r.item_cost > 0 then div(remaining, r.item_cost) end;
end;
$$;

-- The tasks that the runs of a sweep have leased. The test of mend._alarm_at lets the index _task_alarm find them, in
-- which a sweep has few other tasks.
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
        is_success => false)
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

-- Adds the cost of attempts that are ending to their tasks and to the runs that leased them, and counts their outcomes
-- in those runs. `costs` is parallel to `ids`, and a null stands for what was reserved for the item, if anything.
-- `is_success` is null for attempts that neither succeeded nor failed.
create or replace function mend._charge(ids bigint[], costs numeric[], is_success boolean) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    bill record;
    r mend._run;
begin
    for bill in
        select
            c.run_id, count(*) as items, sum(c.amount) as amount,
            array_agg(c.task_id) as task_ids, array_agg(c.amount) as amounts
        from (
            -- A task keeps its run_id after its lease ends, but the run pays only while it has the lease.
            select t.task_id, case when t.token is not null then t.run_id end as run_id, coalesce(u.cost, (
                select s.item_cost from mend._run s where s.run_id = t.run_id and t.token is not null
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
        update mend._run s
        set succeeded = s.succeeded + case when is_success then bill.items else 0 end,
            failed = s.failed + case when not is_success then bill.items else 0 end,
            refusals = case when is_success then 0 else s.refusals end,
            cost = s.cost + bill.amount, active_at = case when is_success then now else s.active_at end
        where s.run_id = bill.run_id
        returning * into r;
        if found and bill.amount > 0 then
            perform mend._note_spending(r, bill.amount);
        end if;
    end loop;
end;
$$;

-- Adds what a run has just spent to mend._spend, which the budgets that span runs read.
create or replace function mend._note_spending(r mend._run, spent numeric) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    insert into mend._spend as s (run_id, queue_id, org, site, minute, last_at, amount)
    values (r.run_id, r.queue_id, r.org, r.site, date_bin('1 minute', now, 'epoch'), now, spent)
    on conflict (queue_id, minute, run_id) do update
    set last_at = excluded.last_at, amount = s.amount + excluded.amount;
end;
$$;
