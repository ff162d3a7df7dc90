-- Deletes all that a queue has done. Its settings go with its row.
create or replace function mend._delete_work(queue bigint) returns void
language plpgsql as $$
declare
    ids constant bigint[] := array(
        select t.task_id from mend._task t where t.queue_id = queue and t.closed_at is null
        union all
        select t.task_id from mend._task t where t.queue_id = queue and t.closed_at is not null);
begin
    perform mend._delete_tasks(ids) where ids <> '{}';
    delete from mend._sighting s where s.queue_id = queue;
    delete from mend._known_row k where k.queue_id = queue;
    delete from mend._lingering l where l.queue_id = queue;
    delete from mend._stall s where s.queue_id = queue;
    delete from mend._incident i where i.queue_id = queue;
    delete from mend._redriven d where d.queue_id = queue;
    delete from mend._redrive r where r.queue_id = queue;
    delete from mend._spend s where s.queue_id = queue;
    delete from mend._run r where r.queue_id = queue;
end;
$$;
