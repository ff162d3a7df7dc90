-- Those of the tasks that lie in a scope, in the order given.
create or replace function mend._within(ids bigint[], scope text, retries_only boolean) returns bigint[]
language plpgsql stable as $$
begin
    return array(
        select t.task_id
        from unnest(ids) u (task_id)
        join mend._task t on t.task_id = any (array[u.task_id])
        where scope = any (mend._enclosing(t.org, t.site)) and (not retries_only or t.failing_since is not null)
    );
end;
$$;
