-- Answers why work is where it is. `explain` gives one task's timeline, then what holds it and what comes next. `holds`
-- lists each gate (a pause, circuit, limit or retry budget) that is keeping due tasks from starting. Both ask the same
-- gates that a claim asks, and let no task through. For the planner idioms, see "Planner idioms" in
-- docs/CONTRIBUTING.md.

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
                format('Task %s in queue %s', t.task_id, q.name), ', key ' || t.key, ', for task ' || t.parent_id,
                ', titled ' || t.title, ', owner ' || t.owner, '.'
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
    select null, 'incident',
        format('Incident %s is at level %s, with %s.', i.incident_id, i.level, mend._target_in_words(i.target))
    from mend._incident i where i.incident_id = t.incident_id and t.closed_at is null
    union all
    select null, 'note', t.note where t.note is not null and t.closed_at is null
    union all
    select null, 'doubt', d from mend._doubts_in_words(t.task_id) d
    where d is not null and t.state not in ('running', 'dead')
    union all
    select null, 'undo', format('It has not undone %s, which stays done.', u)
    from mend._steps_not_undone_in_words(array[t.task_id]) u where u is not null and t.state not in ('waiting', 'running')
    union all
    select * from mend._waits_of(t.task_id) w where t.closed_at is null or w.event = 'signal'
    union all
    select w.looked_at, 'look', concat(
        case when w.looked_at is null then format('%s has not been read yet.', w.source)
            else format('%s was last read then.', w.source) end,
        ' Every failure before ' || w.read_from || ' has been seen.', ' Problem: ' || w.problem || '.',
        ' A read scans ' || w.rows_read || ' rows, so run: ' || w.advice)
    from (select * from mend.watches s where s.queue = q.name offset 0) w
    where t.closed_at is null and exists (select from mend._watch x where x.queue_id = q.queue_id)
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

-- The argument and the first column are both named `queue`, which only an SQL function allows.
create or replace function mend.holds(queue text default null) returns table (
    queue text, org text, site text, step text, kind text, name text, tasks bigint, opens_at timestamptz, reason text
)
language sql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
    select q.name, h.org, h.site, h.step, h.kind, h.name, h.tasks, h.opens_at, h.reason
    from unnest(mend._visible_queues(holds.queue)) as v (queue_id)
    cross join lateral (select * from mend._queue as s where s.queue_id = v.queue_id offset 0) as q
    cross join lateral (
        select * from mend._holds_of(q, mend._scopes('viewer')) where q.has_gates
        union all
        select * from mend._holds_of_sweep(q, mend._scopes('viewer')) where (mend._kind(q)).has_runs
        union all
        select
            t.org, t.site, null, 'trial', null, count(*), null, 'No worker has taken a requeued row.'
        from mend._read_state as l
        inner join mend._task as t on l.queue_id = t.queue_id
        where l.queue_id = q.queue_id and l.held_since is not null and t.closed_at is null and t.state = 'waiting'
            and t.run_at <= (select mend.now()) and mend._covers(mend._scopes('viewer'), t.org, t.site)
        group by t.org, t.site
    ) as h
    order by q.name asc, h.tasks desc, h.kind asc, h.name asc, h.org asc, h.site asc, h.step asc;
$$;

comment on function mend.holds is
'A row for each `pause`, `breaker`, `limit` or retry `budget` that is holding due tasks back, in one queue or in all '
'but `mend.alerts`. A task counts at each one that holds it. `opens_at` is when the next may start, if time alone '
'decides that. A sweep is also held by `auth`, `quota` or `rate_limited`, after such a failure, and a '
'table by its `trial`. Role: viewer.';

-- What a task is waiting for, and the signals that it has not taken.
create or replace function mend._waits_of(id bigint) returns table (at timestamptz, event text, detail text)
language sql stable as $$
    select w.until, 'wait', case
        when not w.is_for_signal then format('Step %s sleeps until this time.', w.step)
        else format('Step %s has waited %s for the signal %s, %s.',
            w.step, mend._in_words(mend.now() - w.since), mend._step_base_name(w.step),
            case when w.until is null then 'and has no timeout' else 'and times out at this time' end)
    end
    from mend._wait as w where w.task_id = id
    union all
    select min(s.sent_at), 'signal', format(
        '%s named %s, which no wait has taken.', mend._pluralize(count(*), 'signal', 'signals'), s.name)
    from mend._signal as s where s.task_id = id group by s.name;
$$;

-- A sentence on what will happen to a task next. "This time" is the `at` of the row that `explain` puts it in.
create or replace function mend._what_next(q mend._queue, t mend._task) returns text
language sql stable as $$
    select case t.state
        when 'waiting' then (mend._kind(q)).due_task_is || case
            when t.run_at > mend.now()
                and exists (select from mend._wait as w where w.task_id = t.task_id and w.is_for_signal)
                then ' once its signal comes, or else at this time.'
            else ' once it is due.'
        end
        when 'running' then case
            when t.token is null
                then 'Its row is with the application. If it is still silent at this time, it becomes a dead letter.'
            else format(
                'It is leased to %s. If the lease runs out at this time, that is a failed attempt.',
                coalesce(t.worker, 'a worker'))
        end
        when 'recovering' then format('It waits for its recovery, task %s.', t.child_id)
        when 'compensating' then format(
            'It waits for an undo, task %s. If that is a dead letter, redrive or resolve it.', t.child_id)
        when 'dead' then case
            when exists (select from mend._redriven as r where r.task_id = t.task_id and r.released_at is null)
                then 'A redrive will release it; see mend.redrives.'
            when t.stop_reason = 'in_doubt'
                then 'Look the step up at its provider, undo it by hand if it happened, and resolve this task.'
            when t.stop_reason = 'row_changed'
                then 'Redrive it to go on from its steps, cancel it to undo them, or resolve it to start afresh.'
            when t.stop_reason = 'row_left'
                then 'Check its steps and resolve it, or cancel it to undo them. If its row comes back, redrive it.'
            when t.stop_reason = 'observed'
                then 'Its table is only observed. Run the job again with your job system, or resolve the task.'
            when t.stop_reason = 'row_deleted'
                then 'Its row was deleted first. Submit the job again to your job system, and resolve the task.'
            else format('It is a dead letter (%s), and waits for a person to redrive or resolve it.', t.stop_reason)
                || coalesce((
                    select ' Meanwhile, ' || mend._next_auto_redrive(i) || '.'
                    from mend._incident as i where i.incident_id = t.incident_id and i.closed_at is null
                ), '')
        end
        else 'Nothing: it is closed.'
    end;
$$;

-- The gates that hold back a queue's due tasks within `scopes`. It starts from the tasks and not from the wait lists,
-- since a gate on the whole queue has no wait list, and a task in one gate's list may be held by other gates too.
create or replace function mend._holds_of(q mend._queue, scopes text[]) returns table (
    org text, site text, step text, kind text, name text, tasks bigint, opens_at timestamptz, reason text
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    unrestricted constant boolean := '' = any (scopes);
begin
    return query
    with due as (
        select t.org, t.site, t.step, null as blocked_step, t.failing_since
        from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now and t.state = 'waiting'
        union all
        select t.org, t.site, t.step, (l.gate).step, t.failing_since
        from mend._wait_list l
        cross join lateral (select * from mend._blocked_task s where s.wait_list_id = l.wait_list_id offset 0) p
        cross join lateral (select * from mend._task s where s.task_id = p.task_id offset 0) t
        where l.queue_id = q.queue_id and t.state = 'waiting' and t.run_at = 'infinity' and t.due_since = p.due_since
    ),
    task_groups as (
        select d.org, d.site, d.step, d.blocked_step, d.failing_since is not null as is_retry, count(*) as tasks
        from due d
        where unrestricted or mend._covers(scopes, d.org, d.site)
        group by 1, 2, 3, 4, 5
        union all
        -- A sweep's rows are not tasks until they are handed out, so its queue-wide gates are listed with no task
        -- counted.
        select q.org, q.site, null, null, false, 0 where (mend._kind(q)).has_runs
    ),
    gates as (
        select g as gate, sum(l.tasks)::bigint as tasks
        from task_groups l
        cross join unnest(mend._gates(q, l.org, l.site, array['', l.step, l.blocked_step], l.is_retry)) g
        where l.tasks > 0 or g.is_wide
        group by 1
    )
    select d.org, d.site, (g.gate).step, d.kind, d.name, g.tasks, d.opens_at, d.reason
    from gates g
    cross join mend._describe_gate(g.gate) d;
end;
$$;

-- The holds that stop a sweep's runs after an `auth`, `quota` or `rate_limited` failure, which is no fault of one row.
-- The rows that wait are not tasks yet, so `tasks` is 0.
create or replace function mend._holds_of_sweep(q mend._queue, scopes text[]) returns table (
    org text, site text, step text, kind text, name text, tasks bigint, opens_at timestamptz, reason text
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    return query
    select h.org, null::text, null::text, h.kind, null::text, 0::bigint, max(h.until), h.reason
    from (
        select r.org, r.site, r.holds_until as until,
            case when r.stop_reason = 'quota' then 'quota' else 'auth' end as kind,
            'the sweep is on hold. Once that is put right, call mend.resume.' as reason
        from mend._run r where r.queue_id = q.queue_id and r.holds_until > now and not mend._is_lifted(r.run_id)
        union all
        select r.org, r.site, r.waits_until, 'rate_limited', 'the service has asked the sweep to wait.'
        from mend._run r where r.queue_id = q.queue_id and r.waits_until > now and not mend._is_lifted(r.run_id)
    ) h
    where mend._covers(scopes, h.org, h.site)
    group by h.org, h.kind, h.reason;
end;
$$;
