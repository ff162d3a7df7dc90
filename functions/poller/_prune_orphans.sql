-- Deletes work that committed after its queue was dropped, and returns for how many queues.
-- A foreign key would prevent that, at more than the cost of the insert that it guards.
create or replace function mend._prune_orphans() returns integer
language plpgsql as $$
declare
    id bigint := 9223372036854775807;
    total integer := 0;
begin
    -- Hops from each queue that has any to the next. It goes down, since finished work lies at the other end.
    loop
        id := greatest(
            (select max(t.queue_id) from mend._task t where t.queue_id < id and t.closed_at is null),
            (select max(t.queue_id) from mend._task t where t.queue_id < id and t.closed_at is not null),
            (select max(r.queue_id) from mend._run r where r.queue_id < id));
        exit when id is null;
        continue when exists (select from mend._queue q where q.queue_id = id);
        perform mend._delete_work(id);
        total := total + 1;
    end loop;
    return total;
end;
$$;
