-- A row's failure can be told twice: by the table, and by report_failure. This is a task's last failure if only
-- `origin` has told it so far, and the task has been neither put back nor redriven since.
create or replace function mend._unpaired_failure(t mend._task, origin text) returns mend._failure
language plpgsql stable as $$
begin
    return (
        select f from mend._failure f
        where f.task_id = t.task_id and f.seq = t.failures and (f.pairing).origin = origin
            and t.awaited_since is null and t.class is not null
    );
end;
$$;
