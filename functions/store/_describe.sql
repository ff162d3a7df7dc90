-- Replaces what a locked task carries. A null leaves that part as it is.
create or replace function mend._describe(
    id bigint, new_payload jsonb, new_title text default null, new_owner text default null
)
returns void
language plpgsql as $$
begin
    if num_nonnulls(new_payload, new_title, new_owner) > 0 then
        update mend._task t
        set payload = coalesce(new_payload, t.payload), title = coalesce(left(new_title, 1000), t.title),
            owner = coalesce(left(new_owner, 200), t.owner)
        where t.task_id = id;
    end if;
end;
$$;
