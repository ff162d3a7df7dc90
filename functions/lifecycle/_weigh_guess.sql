-- Whether a failure that reads as `auth` or `quota` is the task's own, and not one that its neighbours share.
-- It is shared when no neighbour has succeeded of late, or when mend._shared_faults has found it so since the last
-- success: for an earlier failure, whose `after_success` then says so, or for this batch, in `shared_after`.
--
-- Only a task's first such failure is evidence, and is stored with `after_success`. Otherwise a few bad rows, retried
-- while the queue is quiet, would pass for an outage.
create or replace function mend._weigh_guess(
    q mend._queue, t mend._task, failing_since timestamptz, shared_after text[],
    out is_own boolean, out after_success text
)
language plpgsql stable as $$
declare
    success constant text := mend._last_success(q, t, failing_since - interval '1 hour');
    is_first constant boolean := coalesce(t.class not in ('auth', 'quota'), true);
begin
    if success is null then
        is_own := not is_first and t.verdict is null and t.attempt > 0;
        return;
    end if;
    is_own := (success = any (shared_after)) is not true
        and not exists (select from mend._failure f where f.after_success = 'shared ' || success);
    after_success := case when is_first then case when is_own then '' else 'shared ' end || success end;
end;
$$;
