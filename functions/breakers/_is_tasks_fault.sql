-- Whether a failure behind a circuit is the task's own, and so says nothing of the dependency.
--
-- An `unknown` error may be either. A bug stays with its task: so once three tasks have failed that way twice while
-- others succeed, and none has recovered, those errors are taken for bugs.
create or replace function mend._is_tasks_fault(c mend._circuit, class text) returns boolean
language sql immutable as $$
    select class = 'permanent' or (class = 'unknown' and coalesce(c.suspects >= 3, false));
$$;
