-- Saves the result of a step of a locked task, and returns whether that was news.
create or replace function mend._save_step(t mend._task, name text, given jsonb, timed_out boolean default false)
returns boolean
language plpgsql as $$
begin
    insert into mend._checkpoint (task_id, queue_id, org, site, step, seq, result, saved_at, has_timed_out)
    values (t.task_id, t.queue_id, t.org, t.site, name, t.checkpoints + 1, given, mend.now(), timed_out)
    on conflict do nothing;
    if not found then
        return false;
    end if;

    update mend._task s
    set checkpoints = s.checkpoints + 1, begun_step = nullif(s.begun_step, name),
        step = case when s.begun_step is distinct from name then s.step end
    where s.task_id = t.task_id;
    return true;
end;
$$;
