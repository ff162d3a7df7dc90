-- How many more items a run can pay for, under its own budget and the queue's; null for any number.
-- Spending and reservations are read in one statement, so an item that settles meanwhile counts once.
create or replace function mend._affordable(r mend._run) returns numeric
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    room numeric;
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
                where s.queue_id = r.queue_id and s.minute > moment - b.per - interval '1 minute'
                    and s.last_at > moment - b.per and mend._covers(array[b.scope], s.org, s.site)
            ))
    )
    into room
    from unnest(mend._enclosing(r.org, r.site)) o (scope)
    cross join lateral (select * from mend._budget x where x.queue_id = r.queue_id and x.scope = o.scope offset 0) b;

    return case when room <= 0 then 0 when r.item_cost > 0 then div(room, r.item_cost) end;
end;
$$;
