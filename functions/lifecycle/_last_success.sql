-- Names the latest success among a task's neighbours, or is null if there was none of late. The name only has to
-- change with each success. Neighbours are the tasks of its run, or else those of its queue and org.
create or replace function mend._last_success(q mend._queue, t mend._task, since timestamptz) returns text
language plpgsql stable as $$
begin
    if t.run_id is not null then
        return (select format('run %s: %s', r.run_id, r.succeeded) from mend._run r
            where r.run_id = t.run_id and r.succeeded > 0);
    end if;
    return nullif(concat(
        (
            select 'task ' || s.task_id
            from (
                select s.task_id, s.org, s.state from mend._task s
                where s.queue_id = q.queue_id and s.closed_at >= since
                order by s.closed_at desc, s.task_id desc limit 5000
            ) s
            where s.state = 'succeeded' and s.org is not distinct from t.org limit 1
        ),
        -- Work that never failed has no task in a followed table, but a breaker hears of it.
        (
            select ' call ' || max(s.success_tick)
            from mend._guard g join mend._tally s on s.meter_id = any (array[g.breaker_id])
            where q.has_breakers and g.queue_id = q.queue_id and s.successes > 0 and s.bucket >= since
                and split_part(split_part(s.org, chr(30), 1), chr(31), 1) = coalesce(t.org, '')
        )), '');
end;
$$;
