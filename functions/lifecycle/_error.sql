-- Makes a caller's error safe to store. Its text is cut and masked, never refused.
create or replace function mend._error(
    q mend._queue,
    task_id bigint,
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    retry_after interval default null,
    class text default null,
    step text default null,
    traceback text default null,
    cost numeric default null,
    origin text default null,
    failed_at timestamptz default null
) returns mend._report
language plpgsql as $$
declare
    frames text;
    matched text;
begin
    if num_nonnulls(error_type, code, retry_after, class, step, traceback, cost) > 0 then
        error_type := mend._clean(error_type, 200);
        code := mend._clean(code, 200);
        if class is not null then
            -- An org's own rules can add classes for its tasks.
            select coalesce(max(t.org), q.org), coalesce(max(t.site), q.site) into q.org, q.site
            from mend._task t where t.task_id = _error.task_id;
            class := mend._class(q, class);
        end if;
        step := left(step, 200);
        traceback := mend._clean(traceback, 65536);
        cost := mend._amount(cost, 'cost');
        if retry_after is not null then
            retry_after := mend._span(least(greatest(retry_after, '0'), '100 years'), 'retry_after');
        end if;
    end if;

    if octet_length(message) > 2000 or message like '%  File "%' then
        -- One that is too long is about to lose its frames, which are worth keeping.
        if octet_length(message) > 8192 and traceback is null and strpos(mend._head(message, 8192), e'\n') > 0 then
            frames := mend._clean(message, case when octet_length(message) > 32768 then 8192 else 32768 end);
        end if;
        message := mend._clean_message(message);
    elsif message is not null then
        matched := mend._recall_error(message, error_type, code, http_status);
        if matched is null then
            message := mend._mask(message);
        end if;
    end if;
    return row(
        task_id, message, error_type, code, http_status, retry_after, class, step,
        coalesce(traceback, frames), cost, origin, failed_at, matched)::mend._report;
end;
$$;
