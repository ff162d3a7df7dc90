-- The policy that judged a task's last failure.
create or replace function mend._policy_of_task(q mend._queue, t mend._task) returns mend.policy
language sql stable as $$
    select mend._policy_for(
        q, (select f.step from mend._failure as f where f.task_id = t.task_id and f.seq = t.failures),
        t.class, t.org, t.site
    );
$$;
