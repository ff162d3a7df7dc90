-- For tasks that will not be retried: recovery if one matches, then compensation, then the dead letters.
create or replace function mend._give_up(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    has_recovery constant boolean := exists (select from mend._recovery r where r.queue_id = q.queue_id);
    t mend._task;
begin
    for t in
        select * from mend._task s
        where s.task_id = any (ids) and (has_recovery or s.checkpoints > 0 or s.child_id is not null
            or exists (select from mend._doubt d where d.task_id = s.task_id offset 0))
    loop
        perform mend._call_off_recovery(t);
        if t.verdict in ('exhausted', 'permanent') and t.on_recovery is null then
            continue when mend._start_recovery(q, t);
        end if;
        if t.verdict in ('permanent', 'deadline', 'operator') then
            perform mend._start_compensation(t);
        end if;
    end loop;

    perform mend._dead_letter(
        q, array(select s.task_id from mend._task s where s.task_id = any (ids) and s.state = 'dead'));
end;
$$;
