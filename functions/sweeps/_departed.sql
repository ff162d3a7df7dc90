-- Those of the tasks whose rows are no longer in the source, read with the caller's rights.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._departed(s mend._source, tasks mend._due) returns bigint[]
language plpgsql stable as $$
declare
    gone bigint[];
begin
    if tasks.task_ids is null then
        return array[]::bigint[];
    end if;
    execute format(
        'select array(select d.task_id from unnest($1, $2, $3) d (task_id, key, org) '
        'where not exists (select from %s r where %s))',
        mend._relation(s), mend._row_match(s))
    into gone using tasks.task_ids, tasks.keys, tasks.orgs;
    return gone;
end;
$$;
