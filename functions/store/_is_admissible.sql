create or replace function mend._is_admissible(
    t mend._task, scopes text[], held text[], no_retries text[], taken bigint[]
)
returns boolean
language sql immutable as $$
    select not mend._covers(held, t.org, t.site)
        and (t.failing_since is null or not mend._covers(no_retries, t.org, t.site))
        and mend._covers(scopes, t.org, t.site)
        and t.task_id <> all (taken);
$$;
