-- Whether a task may be run again with nobody asking: it died of its errors alone, none of it has been undone, it has
-- no deadline, and its very first failure is recent.
create or replace function mend._is_revivable(t mend._task, within interval) returns boolean
language plpgsql as $$
declare
    max_age constant interval := (mend._policy_of_task(mend._queue_by_id(t.queue_id), t)).max_age;
    -- A max_age that was shortened says when the work is obsolete. The default says nothing.
    failed_since constant timestamptz := mend.now() - least(within, case when max_age < '72 hours' then max_age end);
begin
    return t.state = 'dead' and t.verdict in ('exhausted', 'permanent') and t.deadline is null
        and exists (
            select from mend._failure f where f.task_id = t.task_id and f.seq = 1 and f.failed_at >= failed_since)
        and not exists (
            select from mend._checkpoint c where c.task_id = t.task_id and c.undo in ('pending', 'undone', 'resolved'));
end;
$$;
