create or replace function mend.explain(task_id bigint) returns table (at timestamptz, event text, detail text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t mend._task;
    q mend._queue;
    p mend.policy;
begin
    select * into t from mend._task s where s.task_id = explain.task_id;
    perform mend._authorize('viewer', 'task ' || coalesce(task_id::text, 'NULL'), found, t.org, t.site);
    q := mend._queue_by_id(t.queue_id);

    return query
    select h.at, h.event, h.detail from (
        select t.created_at as at, 0::bigint as n, 'created' as event,
            concat(
                format('Task %s in queue %s', t.task_id, q.name), ', key ' || t.key, ', for task ' || t.parent_id, '.'
            ) as detail
        union all
        select f.failed_at, f.seq, 'failed', concat(
            format('Attempt %s of %s', f.attempt, f.max_attempts), ' at step ' || f.step,
            case when not f.spent then ', not counted' end,
            format(', %s (%s): ', f.class, coalesce('rule: ' || f.rule, 'no rule matched')),
            case when f.message like e'%\n%' then mend._headline(f.message) else coalesce(f.message, 'no message') end)
        from mend._failure f where f.task_id = t.task_id
        union all
        select c.saved_at, c.seq, 'checkpoint', concat(
            'Step ', c.step, case when c.has_timed_out then ' timed out.' else ' was done.' end,
            ' Undo: ' || c.undo || '.')
        from mend._checkpoint c where c.task_id = t.task_id
        union all
        select a.acted_at, 2147483648 + a.audit_id, a.action, concat('By ', a.actor, ': ' || a.reason)
        from mend._audit a where a.task_ids @> array[t.task_id]
        union all
        select t.closed_at, 9223372036854775807, t.state, coalesce(t.note, 'It closed.') where t.closed_at is not null
    ) h
    order by h.at, h.n;

    p := mend._policy_of_task(q, t);
    return query
    select null::timestamptz, 'policy', concat(
        format('max_attempts %s, %s backoff from %s', p.max_attempts, p.backoff, p.delay), ' up to ' || p.max_delay,
        ', max_age ' || p.max_age, case when not p.spends_attempt then ', spending no attempt' end, '.')
    union all
    select null, 'incident', format('Incident %s is at level %s, with %s.', i.incident_id, i.level, i.target)
    from mend._incident i where i.incident_id = t.incident_id and t.closed_at is null
    union all
    select null, 'note', t.note where t.note is not null and t.closed_at is null
    union all
    select null, 'doubt', d from mend._doubts_in_words(t.task_id) d
    where d is not null and t.state not in ('running', 'dead')
    union all
    select * from mend._waits_of(t.task_id) where t.closed_at is null
    union all
    select w.looked_at, 'look', concat(
        case when w.looked_at is null then format('%s has not been looked at yet.', w.source)
            else format('%s was last looked at then.', w.source) end,
        ' Every failure before ' || w.read_from || ' has been seen.', ' Problem: ' || w.problem || '.',
        ' A look reads ' || w.rows_read || ' rows, so run: ' || w.advice)
    from mend.watches w join mend._watch x on x.queue_id = q.queue_id where w.queue = q.name and t.closed_at is null
    union all
    select null, 'held', h from mend._why_held(q, t) h where t.state = 'waiting'
    union all
    select t.deadline_at, 'deadline', 'At this time it is cut off and compensated.' where t.deadline_at is not null
    union all
    select case when t.state in ('waiting', 'running') then mend._due_at(t) end, 'next', mend._what_next(q, t);
end;
$$;

comment on function mend.explain is
'Why a task is where it is: its timeline with the rule that classed each failure, then its `policy`, '
'whatever has it `held`, and what comes `next`. Role: viewer.';
