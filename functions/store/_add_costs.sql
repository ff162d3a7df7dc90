-- Adds to what locked tasks have cost. `amounts` runs parallel to `ids`.
create or replace function mend._add_costs(ids bigint[], amounts numeric[]) returns void
language plpgsql as $$
begin
    update mend._task t
    set cost = coalesce(t.cost, 0) + u.amount
    from unnest(ids, amounts) u (task_id, amount)
    where t.task_id = any (array[u.task_id]);
end;
$$;
