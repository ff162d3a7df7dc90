-- Whether a failure that reads as `auth` or `quota` is the task's own, and not one that its neighbours share.
-- It is shared when five tasks have met it with no success between, or when no neighbour has succeeded of late.
--
-- Only a task's first such failure counts toward the five, and is stored with `after_success`. Otherwise a few bad
-- rows, retried while the queue is quiet, would pass for an outage.
create or replace function mend._weigh_guess(
    q mend._queue, t mend._task, failing_since timestamptz, out is_own boolean, out after_success text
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
    after_success := case when is_first then success end;
    select count(*) + is_first::integer < 5 into is_own
    from (select from mend._failure f where f.after_success = success limit 5) as others;
end;
$$;
