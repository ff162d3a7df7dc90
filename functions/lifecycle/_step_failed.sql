-- An attempt has reported that a step of a locked task failed, so as far as that attempt goes it did not happen.
-- But a call that got no answer may have gone through, which matters if the step would have to be undone.
create or replace function mend._step_failed(t mend._task, token bigint, name text, e mend._report, class text)
returns void
language plpgsql as $$
declare
    said constant text := concat_ws(' ', e.error_type, e.code, e.message);
    never_sent constant text := '(?i)(connect|pool).?timeout|connection refused|econnrefused|enotfound';
    cut_off constant text :=
        '(?i)connection.?(reset|aborted)|econnreset|reset by peer|broken.?pipe|hang up|unexpected.?eof|ssl.?eof'
        '|disconnected|closed (the )?connection|incomplete.?read|(read|write)error|fetch failed|bad gateway';
    doubt mend._doubt;
begin
    update mend._doubt d
    set tokens = array_remove(d.tokens, token),
        is_unanswered = d.is_unanswered or mend._undo_queue(t, name) is not null
            and said !~ never_sent and (class = 'timeout' or class in ('transient', 'unknown') and said ~ cut_off)
    where d.task_id = t.task_id and d.step = name and token = any (d.tokens)
    returning * into doubt;

    if doubt.tokens = '{}' and not doubt.is_unanswered then
        perform mend._end_doubt(t, name, 'Its worker reported that the step failed.');
    end if;
end;
$$;
