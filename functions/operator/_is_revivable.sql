-- Whether a task may be run again with nobody asking: it died of its errors alone, none of it has been undone, it has
-- no deadline, and its very first failure is recent.
create or replace function mend._is_revivable(t mend._task, failed_since timestamptz) returns boolean
language plpgsql stable as $$
begin
    return t.state = 'dead' and t.verdict in ('exhausted', 'permanent') and t.deadline is null
        and exists (
            select from mend._failure f where f.task_id = t.task_id and f.seq = 1 and f.failed_at >= failed_since)
        and not exists (
            select from mend._checkpoint c where c.task_id = t.task_id and c.undo in ('pending', 'undone', 'resolved'));
end;
$$;
