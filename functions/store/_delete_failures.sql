-- Deletes up to `most` failures of a queue's closed tasks, and returns how many.
create or replace function mend._delete_failures(queue bigint, before timestamptz, reach mend._reach, most integer)
returns integer
language plpgsql as $$
declare
    deleted integer;
begin
    delete from mend._failure f
    where f.ctid = any (array(
        select s.ctid from mend._failure s
        where s.queue_id = queue and s.failed_at <= before and mend._is_under(reach, s.org, s.site)
            and (select t.closed_at is not null from mend._task t where t.task_id = s.task_id)
        limit most
        for update skip locked));
    get diagnostics deleted = row_count;
    return deleted;
end;
$$;
