create or replace function mend._expire_dead_letters(queue bigint, before timestamptz, reach mend._reach, most integer)
returns integer
language plpgsql as $$
declare
    why constant text := 'It outlived the retention set for dead letters.';
    ids constant bigint[] := array(
        select t.task_id from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at is null and t.state = 'dead'
            and mend._is_under(reach, t.org, t.site)
            -- A dead undo holds up its parent, and only a person can say whether to go on without it.
            and not exists (select from mend._task p where p.task_id = t.parent_id and p.child_id = t.task_id offset 0)
            and mend._doubts_in_words(t.task_id) is null
            and not exists (select from mend._redriven r where r.task_id = t.task_id and r.released_at is null offset 0)
            and (select f.failed_at <= before from mend._failure f where f.task_id = t.task_id and f.seq = t.failures)
        limit most
        for update skip locked);
begin
    perform mend._log_tasks('expire_dead_letters', ids, why);
    perform mend._close(ids, 'wontfix', why);
    return cardinality(ids);
end;
$$;
