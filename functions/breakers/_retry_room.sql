-- How many retries a budget has room for, asked by a claim that wants some and will count those it starts.
create or replace function mend._retry_room(budget mend._retry_budget, wanted integer) returns bigint
language plpgsql as $$
declare
    room bigint := mend._retries_left(budget);
begin
    -- With room to spare nobody needs a lock. Near the end claims take turns, or each would take the last.
    if room between 1 and wanted * 64 then
        perform from mend._retry_budget b
        where b.queue_id = budget.queue_id and b.scope = budget.scope
        for no key update skip locked;
        if not found then
            return 0::bigint;
        end if;
        -- Being a write, this also makes a later claim under REPEATABLE READ fail, instead of trusting an old count.
        update mend._retry_budget b set generation = b.generation + 1
        where b.queue_id = budget.queue_id and b.scope = budget.scope;
        room := mend._retries_left(budget);
    end if;
    return greatest(room, 0);
end;
$$;
