-- Makes those of a queue's locked tasks due now that wait for a later time, and returns them. One in a line is due
-- already, and keeps its place.
create or replace function mend._hasten(q mend._queue, ids bigint[]) returns bigint[]
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    hastened bigint[];
begin
    with due as (
        update mend._task t set run_at = moment
        where t.task_id = any (array(
            select s.task_id from unnest(ids) u (id)
            cross join lateral (select * from mend._task x where x.task_id = u.id offset 0) s
            where s.state = 'waiting' and s.run_at > moment and not mend._is_parked(s)))
        returning t.task_id
    )
    select coalesce(array_agg(d.task_id), '{}') into hastened from due d;

    if hastened <> '{}' then
        -- Or it would only go back to sleep.
        update mend._wait w set until = least(w.until, moment) where w.task_id = any (hastened) and not w.is_for_signal;
        perform mend._wake(q);
    end if;
    return hastened;
end;
$$;
