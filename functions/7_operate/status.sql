-- Gathers everything that `pg-mend status` shows into one document. mend.status runs with the caller's rights and reads
-- the public views and functions, so the document holds only what the caller may see.

create or replace function mend.status(queue text default null, period interval default '1 hour') returns jsonb
language plpgsql set plan_cache_mode = force_custom_plan set jit = off as $$
declare
    -- Counting tasks is the slow part, so the total is added up from these rows and not read with mend.summary.
    summaries constant jsonb := (select coalesce(jsonb_agg(s), '[]') from mend.summaries(queue) s);
    holds constant jsonb := (select coalesce(jsonb_agg(h), '[]') from mend.holds(queue) h);
    breakers constant jsonb := (
        select coalesce(jsonb_agg(b order by b.name desc), '[]') from mend.breakers b
        where b.state in ('open', 'half_open'));
    incidents constant jsonb := (
        select coalesce(jsonb_agg(i order by i.incident_id desc), '[]') from mend.incidents i
        where i.closed_at is null and (status.queue is null or i.queue = status.queue));
begin
    return jsonb_build_object(
        'summary', mend._add_up(summaries),
        'queues', mend._status_of_queues(summaries, holds, breakers, period),
        'breakers', breakers,
        'holds', holds,
        'failing', mend._failing_now(queue, period),
        'incidents', incidents,
        'causes', mend._open_causes(incidents),
        'watches', (
            select coalesce(jsonb_agg(w order by w.queue), '[]') from mend.watches w
            where status.queue is null or w.queue = status.queue),
        'health', (select jsonb_agg(h) from mend.health() h));
end;
$$;

comment on function mend.status is
'What `pg-mend status` shows, for one queue or all but `mend.alerts`: the `summary`, and lists of `queues`, `holds`, '
'causes that are `failing` with no incident yet, `incidents` that have not closed, '
'those taken together by their `causes`, and `watches`. '
'`health`, and the `breakers` that are not closed, are always for '
'every queue. Each queue has its settings, with durations in seconds, its counts, its `failures` in 12 equal buckets '
'of the last `period`, and `held_by`, the kind of hold on it if there is one. Role: viewer.';

-- The list `queues` of mend.status, with an element for each of `summaries`. A pause, or a breaker that is not closed,
-- counts for `held_by` even if no task is due, when mend.holds has no row for it.
create or replace function mend._status_of_queues(summaries jsonb, holds jsonb, breakers jsonb, period interval)
returns jsonb
language sql as $$
    with guarded as materialized (
        select distinct g.guard || '/' as path
        from jsonb_array_elements(breakers) as b (breaker)
        cross join jsonb_array_elements_text(b.breaker -> 'guards') as g (guard)
    ),

    first_holds as (
        select distinct on (1) h.hold ->> 'queue' as queue, h.hold ->> 'kind' as kind
        from jsonb_array_elements(holds) with ordinality as h (hold, n)
        order by 1, h.n
    )

    select coalesce(jsonb_agg(to_jsonb(q) || s.summary || jsonb_build_object(
        'lease', date_part('epoch', q.lease),
        'deadline', date_part('epoch', q.deadline),
        'failures', array(select f.failures from mend.failure_counts(q.queue, period, 12) as f order by f.starts_at),
        'held_by', case
            when q.paused then 'pause'
            when exists (select from guarded as g where starts_with(g.path, q.queue || '/')) then 'breaker'
            else h.kind
        end
    ) order by q.queue), '[]')
    from jsonb_array_elements(summaries) as s (summary)
    inner join mend.queues as q on q.queue = s.summary ->> 'queue'
    left join first_holds as h on q.queue = h.queue;
$$;

-- The list `causes` of mend.status: the open `incidents` of all orgs, taken together by cause. Those that nobody has
-- taken up come first, and then the largest. Each has a few of its tasks, for a person to recognize.
create or replace function mend._open_causes(incidents jsonb) returns jsonb
language sql as $$
    with causes as (
        select
            (array_agg(i order by i.state <> 'open', i.state <> 'acknowledged', i.incident_id))[1] as chief,
            sum(i.tasks) as tasks, count(i.org) as orgs, min(i.opened_at) as opened_at
        from jsonb_populate_recordset(null::mend.incidents, incidents) as i
        group by i.queue, i.fingerprint, i.step
    )

    select coalesce(jsonb_agg(
        to_jsonb(c.chief) - '{message,fingerprint}'::text[] || jsonb_build_object(
            'tasks', c.tasks, 'orgs', c.orgs, 'opened_at', c.opened_at, 'examples', array(
                select jsonb_build_object('task_id', t.task_id, 'key', t.key, 'title', t.title, 'owner', t.owner)
                from mend._incident_task as m
                cross join lateral (select * from mend.tasks as s where s.task_id = m.task_id offset 0) as t
                where m.incident_id = (c.chief).incident_id
                order by m.task_id limit 3
            )
        )
        order by (c.chief).state <> 'open', (c.chief).state <> 'acknowledged', c.tasks desc, c.opened_at
    ), '[]')
    from causes as c;
$$;

-- The list `failing` of mend.status: the last errors of the open tasks that failed within `period` and are in no
-- incident, by cause, with the commonest first. A fingerprint may have to be worked out for each failure, so only a
-- queue's latest 1,000 are read. `is_partial` says that there were more, and the counts may be too low.
create or replace function mend._failing_now(queue text, period interval) returns jsonb
language plpgsql as $$
declare
    since constant timestamptz := mend.now() - period;
    ids constant bigint[] := mend._visible_queues(queue);
begin
    return (
        with latest as materialized (
            select q.name, f.whole, count(*) over (partition by q.queue_id) > 1000 as is_partial
            from mend._queue q
            cross join lateral (
                select s as whole from mend._failure s
                where s.queue_id = q.queue_id and s.failed_at > since
                order by s.failed_at desc limit 1001
            ) f
            where q.queue_id = any (ids)
        ),
        causes as (
            select
                l.name as queue, count(*) as tasks, count(distinct f.org) as orgs, max(f.failed_at) as last_at,
                l.is_partial, (array_agg(l.whole order by f.failed_at desc, f.task_id desc))[1] as example
            from latest l
            cross join lateral (select (l.whole).*) f
            cross join lateral (select * from mend._task s where s.task_id = f.task_id offset 0) t
            where t.failures = f.seq and t.closed_at is null and coalesce(t.incident_id, 0) = 0
            group by l.name, l.is_partial,
                coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status))
        )
        select coalesce(jsonb_agg(jsonb_build_object(
            'queue', c.queue, 'class', (c.example).class, 'message', mend._cause_in_words(c.example),
            'task_id', (c.example).task_id, 'tasks', c.tasks, 'orgs', c.orgs, 'last_at', c.last_at,
            'is_partial', c.is_partial
        ) order by c.tasks desc, c.queue, (c.example).task_id), '[]')
        from causes c);
end;
$$;
