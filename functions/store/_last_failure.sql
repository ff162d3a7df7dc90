create or replace function mend._last_failure(t mend._task) returns mend._failure
language plpgsql stable as $$
begin
    return (select f from mend._failure f where f.task_id = t.task_id and f.seq = t.failures);
end;
$$;
