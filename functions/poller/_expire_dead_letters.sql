create or replace function mend._expire_dead_letters(queue bigint, before timestamptz, reach mend._reach, most integer)
returns integer
language plpgsql as $$
declare
    why constant text := 'It outlived the retention set for dead letters.';
    -- No task that is newer than this one can have failed so long ago, so the scan ends there.
    too_new constant bigint := (
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at is null and t.created_at > before
        order by t.run_at, t.task_id limit 1);
    ids constant bigint[] := array(
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at is null and t.state = 'dead'
            and t.task_id < coalesce(too_new, 9223372036854775807) and mend._is_under(reach, t.org, t.site)
            -- Only a person can say whether to go without an undo, or to let a task go on without its recovery.
            and not exists (
                select from mend._checkpoint c where c.task_id = t.parent_id and c.undo_task_id = t.task_id offset 0)
            and not exists (select from mend._task p where p.task_id = t.parent_id and p.child_id = t.task_id offset 0)
            and mend._doubts_in_words(t.task_id) is null
            and not exists (select from mend._redriven r where r.task_id = t.task_id and r.released_at is null offset 0)
            and (select f.failed_at <= before from mend._failure f where f.task_id = t.task_id and f.seq = t.failures)
        limit most
        for update skip locked);
begin
    if ids <> '{}' then
        perform mend._log_tasks('expire_dead_letters', ids, why), mend._close(ids, 'wontfix', why);
    end if;
    return cardinality(ids);
end;
$$;
