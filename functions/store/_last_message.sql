create or replace function mend._last_message(t mend._task) returns text
language sql stable as $$
    select f.message from mend._failure as f where f.task_id = t.task_id and f.seq = t.failures;
$$;
