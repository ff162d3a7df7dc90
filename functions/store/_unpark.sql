-- Lets up to `most` tasks within `scopes` leave a locked line, from its head or else those named, and gives them
-- their old place among the due. Returns how many. An entry whose task has moved on meanwhile is dropped.
create or replace function mend._unpark(line bigint, most integer, scopes text[], only_ids bigint[])
returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    entry record;
    places tid[];
    ids bigint[] := array[]::bigint[];
begin
    for entry in
        select p.ctid as place, p.task_id from mend._parked p
        where p.line_id = line and (only_ids is null or p.task_id = any (only_ids))
        order by p.due_since, p.task_id
    loop
        exit when cardinality(ids) >= most;
        perform from mend._task t
        where t.task_id = entry.task_id and mend._is_parked(t) and mend._covers(scopes, t.org, t.site)
        for update skip locked;
        if found then
            ids := ids || entry.task_id;
        end if;
        if found or not exists (select from mend._task t where t.task_id = entry.task_id and mend._is_parked(t)) then
            places := places || entry.place;
        end if;
    end loop;

    delete from mend._parked p where p.ctid = any (places);
    update mend._task t set run_at = least(t.due_since, moment), due_since = null where t.task_id = any (ids);
    return cardinality(ids);
end;
$$;
