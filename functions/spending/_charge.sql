-- Settles the cost of attempts that are ending, on their tasks and on the runs that handed them out.
-- `costs` runs parallel to `ids`; a null stands for what was reserved for the item, if anything.
create or replace function mend._charge(ids bigint[], costs numeric[], is_success boolean) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    bill record;
    r mend._run;
begin
    for bill in
        with charged as (
            update mend._task t
            set cost = coalesce(t.cost, 0) + c.amount
            from (
                select u.task_id, coalesce(u.cost, (
                    select (select s.item_cost from mend._run s where s.run_id = x.run_id)
                    from mend._task x
                    where x.task_id = u.task_id and mend._is_holder(x.token, x.token)
                ), 0) as amount
                from unnest(ids, costs) u (task_id, cost)
            ) c
            where t.task_id = any (array[c.task_id])
            returning t.run_id, t.token, c.amount
        )
        select c.run_id, count(*) as items, sum(c.amount) as amount
        from charged c
        where c.run_id is not null and c.token is not null
        group by c.run_id
        order by c.run_id
    loop
        update mend._run s
        set succeeded = s.succeeded + case when is_success then bill.items else 0 end,
            failed = s.failed + case when is_success then 0 else bill.items end,
            cost = s.cost + bill.amount, active_at = case when is_success then moment else s.active_at end
        where s.run_id = bill.run_id
        returning * into r;

        insert into mend._spend as s (run_id, queue_id, org, site, minute, last_at, amount)
        select r.run_id, r.queue_id, r.org, r.site, date_bin('1 minute', moment, 'epoch'), moment, bill.amount
        where found and bill.amount > 0
        on conflict (queue_id, minute, run_id) do update
        set last_at = excluded.last_at, amount = s.amount + excluded.amount;
    end loop;
end;
$$;
