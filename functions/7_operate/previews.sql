-- Tells a program that stands before a person which of an operator's calls apply to a task, an incident or a queue, and
-- what each would touch. Nothing here writes. The calls themselves are in task_actions.sql, redrive.sql and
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
begin
    perform mend._require(
        num_nonnulls(task_id, incident_id, queue) = 1, 'selection', null::text, 'a task_id, incident_id or queue');
    if queue is not null then
        q := mend._queue_within(queue, 'viewer', viewer);
        return array_remove(array[
            case when exists (select from mend.pausable(queue)) then 'pause' end,
            case when mend._covers(scopes, q.org, q.site) and mend._is_paused(q, q.org, q.site) then 'resume' end
        ], null);
    elsif task_id is not null then
        select * into t from mend._task s where s.task_id = actions.task_id;
        perform mend._authorize('viewer', 'task ' || task_id, found, t.org, t.site);
        return array(
            select a from unnest('{redrive,run_now,reopen,resolve,cancel}'::text[]) a
            where mend._covers(scopes, t.org, t.site) and mend._would_touch(a, t, is_named => true));
    end if;

    i := mend._incident_within(incident_id, viewer);
    return array(
        select a from unnest('{acknowledge,escalate}'::text[]) a
        where i.closed_at is null
            and exists (select from mend._same_cause(i.incident_id) s where mend._would_move(a, s, scopes))
    ) || array(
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
    inout seen jsonb default null,
    out tasks bigint[],
    out incidents bigint[],
    out targets text[],
    out steps_to_undo text,
    out steps_not_undone text,
    out steps_in_doubt bigint,
    out paused bigint
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    wanted constant text := mend._word(
        coalesce(action, ''), 'action', '{acknowledge,escalate,redrive,run_now,resolve,reopen,cancel}');
    is_on_incidents constant boolean := wanted in ('acknowledge', 'escalate');
    scopes constant text[] := mend._scopes('operator');
    earlier constant jsonb := seen;
    selected constant bigint[] := mend._select_tasks(task_ids, incident_id, null, all_orgs);
    ids bigint[];
begin
    perform
        mend._require(incident_id is not null or not is_on_incidents, 'incident_id', incident_id, 'given'),
        mend._require(
            earlier is null or jsonb_typeof(earlier) = 'object' and not jsonb_path_exists(
                earlier, 'strict $.* ? (@.type() != "array" || exists (@[*] ? (@.type() != "number")))'),
            'seen', earlier::text, 'what an earlier preview returned');
    ids := case when is_on_incidents then mend._incidents_named(incident_id, all_orgs, true) else selected end;

    if earlier is null then
        -- A closed incident stands for no other. It may have closed since the person was asked, though.
        ids := case when exists (
            select from mend._incident i where i.incident_id = preview.incident_id and i.closed_at is not null
        ) then '{}' else ids end;
    else
        ids := array(select unnest(ids) intersect select s.id from mend._ids_seen(earlier) s);
        perform mend._lock_tasks(ids) where not is_on_incidents;
        perform from mend._incident i where is_on_incidents and i.incident_id = any (ids)
        order by i.incident_id for no key update;
    end if;

    -- A task or incident is the one that was seen as long as its mark is the same. A task that goes on by itself may
    -- fail or save a step meanwhile, or a busy one could never be cancelled.
    with present (id, mark) as (
        select i.incident_id, case when wanted = 'escalate'
            then concat_ws(' ', i.level, i.acknowledged_by, extract(epoch from i.acknowledged_at)) else 'open' end
        from mend._incident i
        where is_on_incidents and i.incident_id = any (ids) and mend._would_move(wanted, i, scopes)
        union all
        select t.task_id, concat_ws(' ', t.state, t.stop_reason,
            case when mend._needs_a_person(t.state, t.stop_reason) or t.closed_at is not null then t.failures end,
            (select 'queued' from mend._redriven r where r.task_id = t.task_id and r.released_at is null limit 1))
        from mend._task t
        where not is_on_incidents and t.task_id = any (ids)
            and mend._would_touch(wanted, t, is_named => task_ids is not null)
    ),
    changed as (
        select * from present where earlier is not null except select * from mend._ids_seen(earlier)
    ),
    marks as (
        select k.mark, jsonb_agg(k.id order by k.id) as of
        from (select * from present except select * from changed) k group by 1
    )
    select coalesce(jsonb_object_agg(m.mark, m.of), '{}') into seen from marks m;
    ids := array(select s.id from mend._ids_seen(seen) s order by 1);

    incidents := case when is_on_incidents then ids else '{}' end;
    tasks := case when is_on_incidents
        then array(select t.task_id from unnest(ids) i, mend._tasks_in(i) t order by 1) else ids end;
    targets := array(
        select distinct mend._target_in_words(
            coalesce(nullif(e.targets[mend._next_target_position(i, e.targets)], 'owner'),
                i.owner, (mend._queue_by_id(i.queue_id)).owner, 'owner'))
        from mend._incident i, mend._escalation_for(i.queue_id, i.org, i.site) e
        where wanted = 'escalate' and i.incident_id = any (incidents)
        order by 1);
    steps_to_undo := mend._steps_to_undo_in_words(tasks);
    steps_not_undone := mend._steps_not_undone_in_words(tasks);
    steps_in_doubt := (
        select count(*) from mend._doubt d where d.task_id = any (tasks) or d.placeholder_id = any (tasks));
    paused := (
        select coalesce(sum(g.tasks), 0)::bigint
        from (
            select t.queue_id, t.org, t.site, count(*) as tasks from mend._task t
            where wanted in ('redrive', 'run_now') and t.task_id = any (preview.tasks) group by 1, 2, 3
        ) g
        where mend._is_paused(mend._queue_by_id(g.queue_id), g.org, g.site));
end;
$$;

comment on function mend.preview is
'The `tasks` that one of the calls of `actions` would touch now, or the `incidents` that it would acknowledge or '
'escalate, and to which `targets`. It also gives the tasks'' `steps_to_undo`, the `steps_not_undone` whose undos they '
'are, and how many `steps_in_doubt` and `paused` tasks there are. Show a person this. Once they agree, call it again '
'with the `seen` that it returned, and act on its ids in that transaction: it then locks them, and leaves out '
'whatever is new or has changed. Role: operator.';

create or replace function mend.pausable(queue text) returns table (org text, site text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_within(queue, 'viewer', mend._require_scopes('viewer'));
begin
    return query
    select distinct p.org, p.site
    from unnest(mend._scopes('operator')) s,
        mend._scope_in(q, nullif(split_part(s, chr(31), 1), ''), nullif(split_part(s, chr(31), 2), '')) p
    where mend._overlaps(array[s], q.org, q.site) and not mend._is_paused(q, p.org, p.site)
    order by 1 nulls first, 2 nulls first;
end;
$$;

comment on function mend.pausable is
'The parts of a queue that the caller operates and that are not paused, as arguments for `pause`. Role: viewer.';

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
    end, false);
end;
$$;

-- Whether `acknowledge` or `escalate` applies to an incident, for an operator of `scopes`.
create or replace function mend._would_move(action text, i mend._incident, scopes text[]) returns boolean
language plpgsql stable as $$
begin
    return i.closed_at is null and mend._covers(scopes, i.org, null) and case action
        when 'acknowledge' then i.acknowledged_at is null
        else mend._next_target_position(i, (mend._escalation_for(i.queue_id, i.org, i.site)).targets) is not null
    end;
end;
$$;

-- The `seen` of mend.preview as rows. It lists the ids under each mark.
create or replace function mend._ids_seen(seen jsonb) returns table (id bigint, mark text)
language sql immutable as $$
    select i.id::bigint, m.key
    from jsonb_each(seen) as m
    cross join jsonb_array_elements(m.value) as i (id);
$$;
