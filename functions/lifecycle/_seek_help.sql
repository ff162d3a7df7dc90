-- For tasks that go on waiting but need help: a recovery that names their class, or else an incident.
create or replace function mend._seek_help(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    t mend._task;
begin
    perform mend._hold_runs(q, ids);
    for t in
        select * from mend._task s
        where s.task_id = any (ids) and s.on_recovery is null
            and s.class in (select r.class from mend._recovery r where r.queue_id = q.queue_id)
    loop
        perform mend._start_recovery(q, t);
    end loop;

    perform mend._join_incidents(
        q, array(select s.task_id from mend._task s where s.task_id = any (ids) and s.state = 'waiting'));
end;
$$;
