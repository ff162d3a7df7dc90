-- Starts the recoveries that name the class of tasks that still have retries.
create or replace function mend._start_recoveries(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    t mend._task;
begin
    for t in
        select * from mend._task s
        where s.task_id = any (ids) and s.on_recovery is null
            and s.class in (select r.class from mend._recovery r where r.queue_id = q.queue_id)
    loop
        perform mend._start_recovery(q, t);
    end loop;
end;
$$;
