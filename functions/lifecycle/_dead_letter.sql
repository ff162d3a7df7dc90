-- Makes dead letters of locked tasks, puts them in incidents, and tells the parent of any that has one.
create or replace function mend._dead_letter(q mend._queue, ids bigint[], why text default null) returns void
language plpgsql as $$
declare
    children constant bigint[] := mend._mark_dead(ids, why);
begin
    perform mend._join_incidents(q, ids);
    perform mend._child_ended(c) from unnest(children) c;
end;
$$;
