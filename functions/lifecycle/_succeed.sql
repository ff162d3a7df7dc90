-- Closes locked tasks as succeeded, and counts them toward their run, breakers and retry budgets.
create or replace function mend._succeed(
    q mend._queue,
    ids bigint[],
    results jsonb[] default null,
    costs numeric[] default null
) returns void
language plpgsql as $$
begin
    if costs is not null or (mend._door(q)).has_runs then
        perform mend._charge(ids, costs, is_success => true);
    end if;
    if q.has_breakers or q.has_retry_budgets then
        perform mend._count_calls(q, array(
            select row(t.org, t.site, t.step, null, t.probing, null, t.class = 'unknown')::mend._call
            from mend._task t where t.task_id = any (ids)));
    end if;
    perform mend._close(ids, 'succeeded', null, results);
end;
$$;
