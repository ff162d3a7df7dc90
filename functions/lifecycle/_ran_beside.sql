-- How many tasks ran beside one, itself included: its neighbours that have succeeded since it was claimed, and those
-- of its claim that are still out. Work with no lease is taken to have begun a minute ago.
create or replace function mend._ran_beside(q mend._queue, id bigint) returns bigint
language plpgsql stable as $$
declare
    t constant mend._task := (select s from mend._task s where s.task_id = id);
    since constant timestamptz :=
        case when t.token is null then mend.now() - interval '1 minute' else t.run_at - t.lease end;
begin
    return greatest(
        (
            select count(*)
            from (
                (select s.org, s.run_id, s.state from mend._task s
                where s.queue_id = q.queue_id and s.closed_at >= since limit 10000)
                union all
                (select s.org, s.run_id, s.state from mend._task s
                where s.queue_id = q.queue_id and s.run_at = t.run_at and s.closed_at is null limit 10000)
            ) s
            where s.state in ('succeeded', 'running')
                and coalesce(s.run_id = t.run_id, t.run_id is null and s.org is not distinct from t.org)
        ),
        (
            select sum(s.successes)::bigint
            from mend._breaker b join mend._tally s on s.meter_id = any (array[b.breaker_id])
            where t.token is null and s.bucket >= mend._bucket(b.sample_window, since)
                and b.breaker_id = any (array(select g.breaker_id from mend._guard g where g.queue_id = q.queue_id))
                and split_part(split_part(s.org, chr(30), 1), chr(31), 1) = coalesce(t.org, '')
        ));
end;
$$;
