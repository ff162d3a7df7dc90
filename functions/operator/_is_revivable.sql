-- Whether a task may be run again with nobody asking: it died of its errors alone, none of it has been undone, it has
-- no deadline, and its very first failure is recent.
create or replace function mend._is_revivable(t mend._task, within interval) returns boolean
language plpgsql as $$
declare
    q mend._queue;
    max_age interval;
    failed_since timestamptz;
begin
    -- Not the whole row: a page is worded with the caller's rights, which leave out the queue's channel.
    select s.queue_id, s.door, s.policy, s.has_narrow_policies into q.queue_id, q.door, q.policy, q.has_narrow_policies
    from mend._queue s where s.queue_id = t.queue_id;
    max_age := (mend._policy_of_task(q, t)).max_age;
    -- A max_age that was shortened says when the work is obsolete. The default says nothing.
    failed_since := mend.now() - least(within, case when max_age < '72 hours' then max_age end);
    return t.state = 'dead' and t.verdict in ('exhausted', 'permanent') and t.deadline is null
        and exists (
            select from mend._failure f where f.task_id = t.task_id and f.seq = 1 and f.failed_at >= failed_since)
        and not exists (
            select from mend._checkpoint c where c.task_id = t.task_id and c.undo in ('pending', 'undone', 'resolved'));
end;
$$;
