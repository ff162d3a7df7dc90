-- Whether a task lost its last lease, and has since neither got further nor lived to report a failure.
create or replace function mend._is_suspect(id bigint, failures integer, failing_since timestamptz) returns boolean
language plpgsql stable as $$
begin
    return failing_since is not null
        and exists (select from mend._suspect s where s.task_id = id and s.failures = _is_suspect.failures);
end;
$$;
