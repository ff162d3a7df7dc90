-- Locks the due tasks that should probe a circuit before the whole queue, from the two ends of a long backlog.
create or replace function mend._pick_probes(q mend._queue, room mend._room, scopes text[]) returns bigint[]
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    chosen bigint[];
begin
    with due as not materialized (
        select t.task_id, t.run_at from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= moment
            and not mend._is_overdue(t.state, t.stale_at, t.deadline_at, moment) and mend._covers(scopes, t.org, t.site)
    )
    select mend._choose_probes((room.gate).id, room.slots, array(
        (select d.task_id from due d order by d.run_at, d.task_id limit 5000)
        union all
        (select d.task_id from due d order by d.run_at desc, d.task_id desc limit 5000)))
    into chosen;

    return array(
        select t.task_id from mend._task t
        where t.task_id = any (chosen) and t.state = 'waiting' and t.run_at <= moment
        for update skip locked);
end;
$$;
