-- Tells an incident's target some news of it. A first alert to that target has a key, and a reminder has none.
create or replace function mend._alert_of_incident(i mend._incident, news text, alert_key text default null)
returns void
language plpgsql as $$
declare
    f mend._failure;
begin
    -- The failure that opened it or, once that is pruned, the last of one of its tasks.
    select * into f from mend._failure s where s.task_id = i.task_id and s.seq = i.failure_seq;
    if not found then
        select s.* into f from mend._incident_task m
        cross join lateral (select * from mend._failure x where x.task_id = m.task_id order by x.seq desc limit 1) s
        where m.incident_id = i.incident_id limit 1;
    end if;

    perform mend._alert(
        'incident', mend._queue_by_id(i.queue_id), i.org, null, i.owner,
        format('Incident %s %s', i.incident_id, news) || coalesce(' (' || i.step || ')', ''),
        jsonb_build_object(
            'incident_id', i.incident_id, 'level', i.level, 'target', i.target, 'regression', i.regression,
            'message', f.message, 'error_type', f.error_type)
            || jsonb_strip_nulls(jsonb_build_object('in_doubt', mend._doubts_in_words(f.task_id))),
        alert_key)
    where i.target is not null;
end;
$$;
