-- Runs one handler, for a step or for the whole task, and records its outcome in the same transaction.
-- The task stays locked meanwhile, so however long it takes, nothing else runs it or expires its lease.
-- `next` is `go_on` to the next step, `stop` for this task, or `quit` because the call was cancelled.
create or replace function mend._run_handler(handler text, step text, t mend.claimed, out next text, out result jsonb)
language plpgsql as $$
declare
    detail text;
    context text;
begin
    next := 'stop';
    if not mend._is_still_leased(t.task_id, t.token) then
        return;
    end if;

    begin
        if handler is not null then
            result := mend._call_handler(handler, t);
        end if;

        -- A handler that has the token may have deferred, failed or completed the task itself.
        if not mend._is_still_leased(t.task_id, t.token) then
            return;
        elsif step is null then
            perform mend.complete(t.task_id, t.token, result);
        else
            perform mend.checkpoint(t.task_id, t.token, step, result);
            -- A handler that waited under its step's own name has had that result saved.
            result := (mend.begin_step(t.task_id, t.token, step)).result;
            next := 'go_on';
        end if;
    exception when others or query_canceled or assert_failure then
        get stacked diagnostics detail = pg_exception_detail, context = pg_exception_context;
        perform mend.fail(
            t.task_id, t.token, sqlerrm, code => sqlstate, step => step,
            traceback => concat_ws(e'\n', nullif(detail, ''), context));
        -- statement_timeout fires once, so going on would leave the remaining handlers with no limit.
        next := case when sqlstate = '57014' then 'quit' else 'stop' end;
    end;
end;
$$;
