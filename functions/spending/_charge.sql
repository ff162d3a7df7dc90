-- Settles the cost of attempts that are ending, on their tasks and on the runs that handed them out.
-- `costs` runs parallel to `ids`; a null stands for what was reserved for the item, if anything.
-- `is_success` is null for attempts that neither succeeded nor failed.
create or replace function mend._charge(ids bigint[], costs numeric[], is_success boolean) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    bill record;
    r mend._run;
begin
    for bill in
        select
            c.run_id, count(*) as items, sum(c.amount) as amount,
            array_agg(c.task_id) as task_ids, array_agg(c.amount) as amounts
        from (
            -- Only an item that is out on a lease is its run's to pay for.
            select t.task_id, case when t.token is not null then t.run_id end as run_id, coalesce(u.cost, (
                select s.item_cost from mend._run s where s.run_id = t.run_id and t.token is not null
            ), 0) as amount
            from unnest(ids, costs) u (task_id, cost)
            join mend._task t on t.task_id = any (array[u.task_id])
        ) c
        group by c.run_id
        order by c.run_id
    loop
        perform mend._add_costs(bill.task_ids, bill.amounts);
        update mend._run s
        set succeeded = s.succeeded + case when is_success then bill.items else 0 end,
            failed = s.failed + case when not is_success then bill.items else 0 end,
            refusals = case when is_success then 0 else s.refusals end,
            cost = s.cost + bill.amount, active_at = case when is_success then moment else s.active_at end
        where s.run_id = bill.run_id
        returning * into r;
        if found and bill.amount > 0 then
            perform mend._note_spending(r, bill.amount);
        end if;
    end loop;
end;
$$;
