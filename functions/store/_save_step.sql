-- Saves the result of a step of a leased task, and returns whether that was news. If so the task has made
-- progress: its lease, attempts and max_age start afresh, and whatever held it is over.
create or replace function mend._save_step(t mend._task, name text, given jsonb) returns boolean
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    insert into mend._checkpoint (task_id, queue_id, org, site, step, seq, result, saved_at)
    values (t.task_id, t.queue_id, t.org, t.site, name, t.checkpoints + 1, given, moment)
    on conflict do nothing;
    if not found then
        return false;
    end if;

    update mend._task s
    set checkpoints = s.checkpoints + 1, step = nullif(s.step, name), begun_step = nullif(s.begun_step, name),
        run_at = moment + s.lease, attempt = 0, free_failures = 0, failing_since = null, stale_at = null, verdict = null
    where s.task_id = t.task_id;
    return true;
end;
$$;
