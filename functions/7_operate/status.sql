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
begin
    return jsonb_build_object(
        'summary', mend._add_up(summaries),
        'queues', mend._status_of_queues(summaries, holds, breakers, period),
        'breakers', breakers,
        'holds', holds,
        'incidents', (
            select coalesce(jsonb_agg(i order by i.incident_id desc), '[]') from mend.incidents i
            where i.closed_at is null and (status.queue is null or i.queue = status.queue)),
        'watches', (
            select coalesce(jsonb_agg(w order by w.queue), '[]') from mend.watches w
            where status.queue is null or w.queue = status.queue),
        'health', (select jsonb_agg(h) from mend.health() h));
end;
$$;

comment on function mend.status is
'What `pg-mend status` shows, for one queue or all but `mend.alerts`: the `summary`, and lists of `queues`, `holds`, '
'`incidents` that have not closed, and `watches`. `health`, and the `breakers` that are not closed, are always for '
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
