-- Replaces what a locked task carries. A null leaves that part as it is.
create or replace function mend._describe(
    id bigint, new_payload jsonb, new_title text default null, new_owner text default null
)
returns void
language plpgsql as $$
declare
    former jsonb;
begin
    if new_payload is not null then
        -- An undo is given the payload that its step ran with.
        select coalesce(t.payload, 'null') into former from mend._task t
        where t.task_id = id and t.lease is not null and t.payload is distinct from new_payload;
        if found then
            update mend._checkpoint c set payload = former where c.task_id = id and c.payload is null;
            update mend._doubt d set payload = former where d.task_id = id and d.payload is null;
        end if;
    end if;

    if num_nonnulls(new_payload, new_title, new_owner) > 0 then
        update mend._task t
        set payload = coalesce(new_payload, t.payload), title = coalesce(left(new_title, 1000), t.title),
            owner = coalesce(left(new_owner, 200), t.owner)
        where t.task_id = id;
    end if;
end;
$$;
