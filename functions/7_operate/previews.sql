-- Tells a program that stands before a person which of an operator's calls apply to a task, an incident or a queue, and
-- what each would touch. Nothing here writes or locks. The calls themselves are in task_actions.sql, redrive.sql and
-- queue_actions.sql.

create or replace function mend.actions(
    task_id bigint default null, incident_id bigint default null, queue text default null
) returns text[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    viewer constant text[] := mend._require_scopes('viewer');
    scopes constant text[] := mend._scopes('operator');
    q mend._queue;
    i mend._incident;
    t mend._task;
    may_lead boolean;
begin
    perform mend._require(
        num_nonnulls(task_id, incident_id, queue) = 1, 'selection', null::text, 'a task_id, incident_id or queue');
    if queue is not null then
        q := mend._queue_within(queue, 'viewer', viewer);
        return array_remove(array[
            case when mend._covers(scopes, q.org, q.site) and not mend._is_paused(q, q.org, q.site) then 'pause' end,
            case when mend._covers(scopes, q.org, q.site) and mend._is_paused(q, q.org, q.site) then 'resume' end
        ], null);
    elsif task_id is not null then
        select * into t from mend._task s where s.task_id = actions.task_id;
        perform mend._authorize('viewer', 'task ' || task_id, found, t.org, t.site);
        return array(
            select a from unnest('{redrive,run_now,reopen,resolve,cancel}'::text[]) a
            where mend._covers(scopes, t.org, t.site) and mend._would_touch(a, t, is_named => true));
    end if;

    select * into i from mend._incident s where s.incident_id = actions.incident_id;
    if not (found and mend._sees_incident(viewer, i)) then
        perform mend._refuse('viewer', 'incident ' || incident_id, false);
    end if;
    may_lead := i.closed_at is null and mend._covers(scopes, i.org, null);
    return array_remove(array[
        case when may_lead and i.acknowledged_at is null then 'acknowledge' end,
        case when may_lead and mend._next_target_position(
            i, (mend._escalation_for(i.queue_id, i.org, i.site)).targets) is not null then 'escalate' end
    ], null) || array(
        select a from unnest('{redrive,resolve,cancel}'::text[]) a
        where i.closed_at is null and exists (
            select from mend._same_cause(i.incident_id) s, mend._tasks_in(s.incident_id) m
            where mend._covers(scopes, m.org, m.site) and mend._would_touch(a, m, is_named => false)));
end;
$$;

comment on function mend.actions is
'Which of `acknowledge`, `escalate`, `redrive`, `run_now`, `resolve`, `reopen`, `cancel`, `pause` and `resume` the '
'caller could now call on one task, incident or queue. It is empty for a caller who may only view. Role: viewer.';

create or replace function mend.preview(
    action text,
    task_ids bigint[] default null,
    incident_id bigint default null,
    all_orgs boolean default false,
    out tasks bigint[],
    out steps_to_undo text,
    out steps_in_doubt bigint
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    wanted constant text := mend._word(
        coalesce(action, ''), 'action', '{acknowledge,escalate,redrive,run_now,resolve,reopen,cancel}');
    selected constant bigint[] := mend._select_tasks(task_ids, incident_id, null, all_orgs);
begin
    tasks := array(
        select t.task_id from mend._task t
        where t.task_id = any (selected) and mend._would_touch(wanted, t, is_named => task_ids is not null)
        order by t.task_id);
    steps_to_undo := mend._steps_to_undo_in_words(tasks);
    steps_in_doubt := (
        select count(*) from mend._doubt d where d.task_id = any (tasks) or d.placeholder_id = any (tasks));
end;
$$;

comment on function mend.preview is
'The `tasks` that one of the calls of `actions` would touch now, their `steps_to_undo` in words, and how many '
'`steps_in_doubt` they have. To ask a person first, show them this, and then act on those ids. Role: operator.';

create or replace function mend.count_waiting(queue text, org text default null, site text default null) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'operator', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return (
        select count(*) from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null and t.state = 'waiting'
            and mend._covers(array[mend._scope_key(scope.org, scope.site)], t.org, t.site));
end;
$$;

comment on function mend.count_waiting is
'How many waiting tasks a `pause` or `resume` with these arguments would concern. Role: operator.';

-- Whether an operator's call would change a task. A call that names an incident takes only the tasks that need a
-- person, and one that `is_named` by its id is taken in any state that the call accepts.
create or replace function mend._would_touch(action text, t mend._task, is_named boolean) returns boolean
language plpgsql as $$
begin
    return coalesce(case action
        when 'redrive' then mend._can_be_redriven(t)
            and not exists (select from mend._watch w where w.queue_id = t.queue_id and not w.retry)
        when 'run_now' then t.state = 'waiting' and t.run_at > mend.now() and not mend._is_blocked(t)
        when 'reopen' then mend._why_not_reopen(t) is null
        when 'resolve' then mend._needs_a_person(t.state, t.stop_reason)
            or is_named and t.state in ('waiting', 'running') and t.token is null
        when 'cancel' then mend._needs_a_person(t.state, t.stop_reason)
            or is_named and t.closed_at is null and t.stop_reason is distinct from 'cancelled'
        else t.closed_at is null
    end, false);
end;
$$;
