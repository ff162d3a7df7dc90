-- A task's last failure with this fingerprint.
create or replace function mend._failure_of_cause(id bigint, cause text) returns mend._failure
language plpgsql stable as $$
begin
    return (
        select f from mend._failure f
        where f.task_id = id
            and coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status)) = cause
        order by f.seq desc
        limit 1);
end;
$$;
