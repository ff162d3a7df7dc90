-- For tasks that go on waiting but need help: a recovery that names their class, or else an incident.
create or replace function mend._seek_help(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
begin
    perform mend._hold_runs(q, ids);
    perform mend._start_recoveries(q, ids);
    perform mend._join_incidents(
        q, array(select s.task_id from mend._task s where s.task_id = any (ids) and s.state = 'waiting'));
end;
$$;
