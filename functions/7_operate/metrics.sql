-- Metrics in Prometheus's text format. Each branch of `samples` in `metrics` is one metric, and the final select
-- formats them all. It runs with the caller's rights, so that it counts only what the caller can see. Every metric is a
-- gauge, because pruning would make a counter of all failures go down.

create or replace function mend.metrics() returns text
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    perform mend._require_scopes('viewer');
    return (
        with counted as (
            select t.queue_id, t.state, count(*) as tasks, min(mend._due_at(t)) as first_due
            from mend._task t
            where t.closed_at is null
            group by 1, 2
        ),
        queues as (
            select q.queue_id, mend._label('queue', q.name) as label from mend._queue q
        ),
        samples (metric, help, labels, value) as (
            select 'tasks', 'Open tasks.',
                q.label || ',' || mend._label('state', s.state), coalesce(c.tasks, 0)::numeric
            from queues q
            cross join unnest('{waiting,running,recovering,compensating,dead}'::text[]) s (state)
            left join counted c on c.queue_id = q.queue_id and c.state = s.state
            union all
            select 'oldest_due_seconds', 'How long the longest due task has waited.', q.label,
                round(greatest(extract(epoch from now - c.first_due), 0), 3)
            from queues q
            left join counted c on c.queue_id = q.queue_id and c.state = 'waiting'
            union all
            select 'overdue_seconds', 'The longest wait of a due task that no pause, limit or sweep explains.',
                q.label || ',' || mend._label('work', k.work),
                round(greatest(extract(epoch from now - min(w.due_since)), 0), 3)
            from queues q
            cross join (values ('new', false), ('retry', true)) k (work, is_retry)
            left join mend._overdue_work(now, retries_only => false) w
                on w.queue_id = q.queue_id and w.is_retry = k.is_retry
            where q.queue_id <> 0
            group by q.label, k.work
            union all
            select 'recent_failures', 'Failures in the last five minutes.',
                q.label || ',' || mend._label('class', f.class), count(*)
            from queues q
            join mend._failure f on f.queue_id = q.queue_id and f.failed_at > now - interval '5 minutes'
            group by q.label, f.class
            union all
            select 'incidents', 'Incidents that are not closed.',
                mend._label('queue', i.queue) || ',' || mend._label('state', i.state), count(*)
            from mend.incidents i
            where i.closed_at is null
            group by i.queue, i.state
            union all
            select 'breaker_open', '1 if a breaker is open or half open.',
                concat_ws(
                    ',', mend._label('name', b.name), mend._label('org', b.org), mend._label('site', b.site),
                    mend._label('step', b.step)),
                max((b.state <> 'closed')::integer)
            from mend.breakers b
            group by b.name, b.org, b.site, b.step
            union all
            -- These have no label for the org or site, since there can be any number of those.
            select 'held_tasks', 'Due tasks that a pause, breaker, limit or retry budget holds back.',
                concat_ws(',', mend._label('queue', h.queue), mend._label('kind', h.kind), mend._label('name', h.name)),
                sum(h.tasks)
            from mend.holds() h
            group by h.queue, h.kind, h.name
            union all
            select 'queue_paused', '1 if a queue is paused, in whole or in part.',
                mend._label('queue', q.queue), q.paused::integer
            from mend.queues q
            union all
            select 'health_ok', '1 if a check of mend.health() passes.', mend._label('check', h.name), h.ok::integer
            from mend.health() h
            union all
            -- A file of metrics is still served after its database has gone down, and only this shows that it is old.
            select 'metrics_timestamp_seconds', 'When these metrics were taken.', null,
                round(extract(epoch from now))
        )
        select string_agg(
            format(e'# HELP pg_mend_%1$s %2$s\n# TYPE pg_mend_%1$s gauge\n%3$s', m.metric, m.help, m.lines),
            '' order by m.metric
        )
        from (
            select s.metric, s.help,
                string_agg(
                    format(e'pg_mend_%s%s %s\n', s.metric, '{' || s.labels || '}', s.value), '' order by s.labels
                ) as lines
            from samples s
            group by s.metric, s.help
        ) m
    );
end;
$$;

comment on function mend.metrics is
'Gauges of tasks, failures, incidents, breakers, holds and health, in Prometheus''s text format. Role: viewer.';

-- One label of a Prometheus sample. The format has just these three escapes.
create or replace function mend._label(name text, value text) returns text
language sql immutable as $$
    select name || '="' || replace(replace(replace(value, e'\\', e'\\\\'), '"', e'\\"'), e'\n', e'\\n') || '"';
$$;
