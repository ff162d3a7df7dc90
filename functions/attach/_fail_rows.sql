-- Sends what failed rows say down the one failure path. The arrays run parallel.
create or replace function mend._fail_rows(
    q mend._queue, ids bigint[], details mend._details[], times timestamptz[], stuck_after interval, origin text
)
returns void
language plpgsql as $$
begin
    perform mend._fail(q, array(
        select case
            -- Whatever error such a row has is that of an earlier try.
            when u.is_stuck then mend._error(
                q, u.task_id, format('still running after %s: its worker may have crashed', stuck_after),
                class => 'timeout', origin => origin, failed_at => u.failed_at)
            else mend._error(
                q, u.task_id, u.message, u.error_type, http_status => u.http_status, traceback => u.traceback,
                origin => origin, failed_at => u.failed_at)
        end
        from rows from (unnest(ids), unnest(times), unnest(details)) u (task_id, failed_at)));
end;
$$;
