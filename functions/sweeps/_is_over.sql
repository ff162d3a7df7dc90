-- Whether a task is in a run's scope and nobody is working on it, or else has been pruned.
create or replace function mend._is_over(r mend._run, t mend._task) returns boolean
language sql stable as $$
    select t.task_id is null
        or (t.state <> 'running' and mend._covers(array[mend._scope(r.org, r.site)], t.org, t.site));
$$;
