-- Everything known about one incident, as one JSON document for the person on call. `incident` builds it, and each
-- function below supplies a section. They all run with the owner's rights, so each keeps to the caller's `scopes`
-- itself. An incident can hold a very large number of tasks, so failures are read in bounded samples. For the planner
-- idioms, see "Planner idioms" in docs/CONTRIBUTING.md.

create or replace function mend.incident(incident_id bigint) returns jsonb
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off set timezone = 'UTC'
as $$
declare
    scopes constant text[] := mend._scopes('viewer');
    i constant mend._incident := mend._incident_within(incident_id, scopes);
    q mend._queue;
    t mend._task;
    f mend._failure;
    spread record;
    state text;
    still_done jsonb;
    members bigint[];
    chief record;
    not_undone text;
begin
    q := mend._queue_by_id(i.queue_id);
    spread := mend._spread_of(i, scopes);
    f := mend._example_of(i, scopes);
    select * into t from mend._task s where s.task_id = f.task_id;
    state := mend._incident_state(i);
    members := array(
        select m from mend._same_cause(i.incident_id) s, mend._members_of(s, scopes) m where i.closed_at is null);
    select coalesce(jsonb_agg(d), '[]') into still_done
    from (select c.task_id, c.step from mend._steps_to_undo(members) c limit 20) d;
    not_undone := case when t.parent_id is not null then mend._steps_not_undone_in_words(members) end;
    select s.incident_id, x.state, s.target, s.acknowledged_by into chief
    from mend._same_cause(i.incident_id) s, mend._incident_state(s) x (state)
    where s.closed_at is null and mend._sees_incident(scopes, s)
    order by x.state <> 'open', x.state <> 'acknowledged', s.incident_id <> i.incident_id, s.incident_id
    limit 1;
    return jsonb_build_object(
        'incident_id', i.incident_id, 'queue', q.name, 'org', i.org, 'step', i.step, 'state', state,
        'fingerprint', i.fingerprint, 'class', f.class, 'target', i.target, 'acknowledged_by', i.acknowledged_by,
        'opened_at', date_trunc('second', i.opened_at), 'closed_at', date_trunc('second', i.closed_at),
        'cause', coalesce(mend._headline(f.message, f.error_type), 'No message is stored.'),
        'summary', concat(
            format('Incident %s in queue %s is %s', i.incident_id, q.name, state),
            case when state = 'acknowledged' then ' by ' || i.acknowledged_by
                when state <> 'closed' then ', with ' || mend._target_in_words(i.target) end,
            '. Its cause ', case when state = 'closed' then 'held ' else 'holds ' end,
            mend._pluralize(spread.tasks, 'task', 'tasks'),
            case when spread.orgs > 1 then format(' in %s orgs', spread.orgs) else ' in org ' || i.org end,
            ', and first failed ' || mend._in_words(mend.now() - spread.first_at) || ' ago',
            ' and last ' || mend._in_words(mend.now() - spread.last_at) || ' ago', '.',
            case when chief.state <> state
                then format(' Incident %s, of the same cause, is %s.', chief.incident_id, chief.state) end,
            ' Not undone, and so still done: ' || not_undone || '.',
            ' Class: ' || f.class || coalesce(' (rule: ' || f.rule || ').', ' (no rule matched).'),
            case when spread.sampled < spread.tasks
                then format(
                    ' Failures are counted in a sample of %s.', mend._pluralize(spread.sampled, 'task', 'tasks'))
            end),
        'tasks', spread.tasks, 'orgs', spread.orgs, 'sampled', spread.sampled,
        'first_at', date_trunc('second', spread.first_at), 'last_at', date_trunc('second', spread.last_at),
        'example', case when f.task_id is not null then jsonb_build_object(
            'task_id', t.task_id, 'key', t.key, 'title', t.title, 'owner', coalesce(t.owner, q.owner), 'org', t.org,
            'payload', t.payload, 'step', f.step,
            'message', f.message, 'error_type', f.error_type, 'code', f.code, 'http_status', f.http_status,
            'traceback', f.traceback, 'failed_at', date_trunc('second', f.failed_at)) end,
        'in_doubt', (
            select coalesce(jsonb_agg(d), '[]') from (
                select x.task_id, x.step, x.idempotency_key, count(*) over () as of
                from mend._doubts_in(i.incident_id) x where mend._covers(scopes, x.org, x.site)
                order by x.task_id, x.step limit 20) d),
        'still_done', still_done, 'not_undone', not_undone,
        'chief', case when chief.incident_id is not null then to_jsonb(chief) end,
        'is_paused', q.is_paused and exists (
            select from (
                select distinct m.org, m.site from unnest(members) u (id)
                cross join lateral (select s.org, s.site from mend._task s where s.task_id = u.id offset 0) m
                offset 0) p
            where mend._is_paused(q, p.org, p.site)),
        'auto_redrive', case when state in ('open', 'acknowledged') then mend._next_auto_redrive(i) end,
        'redrives', mend._latest_redrives_of(i, scopes),
        'over_time', spread.over_time, 'by_org', spread.by_org, 'by_step', spread.by_step,
        'began_with', mend._began_with(i, coalesce(spread.first_at, i.opened_at), scopes),
        'history', mend._history_of(i, scopes),
        'next', mend._next_commands(i, t, jsonb_array_length(spread.by_org) > 1, still_done <> '[]'));
end;
$$;

comment on function mend.incident is
'All that is known of an incident, as far as the caller can see: its `cause`, an `example` with traceback and payload, '
'the first steps `in_doubt`, the first that are `still_done` and that `cancel` would undo, the spread `over_time`, '
'`by_org` and `by_step`, what else `began_with` it, the `history` of its cause, and the `next` commands. '
'`redrives` has the id of its latest redrive, and `auto_redrive` says what will be tried with nobody acting. '
'`not_undone` names the steps whose undos its tasks are, and `is_paused` says that a pause holds some of them. '
'An open incident is counted together with those of its cause in other orgs. Of the open ones, `chief` is the one '
'that most needs a person. Role: viewer.';

-- An incident as a reader of `scopes` knows it. To a site whose own tasks in it have all closed, it closed with them.
create or replace function mend._incident_within(id bigint, scopes text[]) returns mend._incident
language plpgsql as $$
declare
    i mend._incident;
begin
    select * into i from mend._incident s where s.incident_id = id;
    if found and mend._sees_incident(scopes, i) then
        return i;
    elsif found and mend._overlaps(scopes, i.org, null) then
        select max(t.closed_at) into i.closed_at from mend._task t
        where t.queue_id = i.queue_id and t.closed_at between i.opened_at and coalesce(i.closed_at, 'infinity')
            and t.incident_id = id and mend._covers(scopes, t.org, t.site);
        if i.closed_at is not null then
            return i;
        end if;
    end if;
    perform mend._refuse('viewer', 'incident ' || coalesce(id::text, 'NULL'), false);
    return null;
end;
$$;

-- How many tasks and orgs an incident's cause has hit within `scopes`, and its failures by time and by step. Tasks are
-- counted in full. Failures are read for about 2,000 of the tasks, chosen by hash, so that the cost does not grow with
-- the history.
create or replace function mend._spread_of(
    i mend._incident, scopes text[],
    out tasks bigint, out orgs bigint, out sampled bigint, out first_at timestamptz, out last_at timestamptz,
    out over_time jsonb, out by_org jsonb, out by_step jsonb
)
language plpgsql stable as $$
declare
    max_rows constant integer := 2000;
    incidents constant mend._incident[] := i || array(
        select s from mend._same_cause(i.incident_id) s
        where i.closed_at is null and s.incident_id <> i.incident_id and mend._sees_incident(scopes, s));
    one_in integer;
    ids bigint[];
begin
    select sum(c.tasks)::bigint, count(s.org), jsonb_agg(
        jsonb_build_object('incident_id', s.incident_id, 'org', s.org, 'tasks', c.tasks)
        order by c.tasks desc, s.incident_id)
    into tasks, orgs, by_org
    from unnest(incidents) s
    cross join lateral (select count(*) as tasks from mend._members_of(s, scopes)) c;

    one_in := greatest(ceil(tasks::numeric / max_rows)::integer, 1);
    ids := array(
        select m from unnest(incidents) s
        cross join lateral (
            select x from mend._members_of(s, scopes) x where hashint8(x) % one_in = 0 or x = i.task_id offset 0
        ) p (m));
    sampled := cardinality(ids)::bigint;

    with failures as materialized (
        select f.* from unnest(ids) u (id)
        cross join lateral (
            select s.task_id, s.failed_at, s.step from mend._failure s
            where s.task_id = u.id order by s.seq desc limit 100
        ) f
    ),
    span as (
        select min(f.failed_at) as first_at, max(f.failed_at) as last_at from failures f
    ),
    -- The narrowest of these widths that needs about ten bars at most.
    bars as (
        select coalesce(min(w), make_interval(hours => 24 * ceil(
            extract(epoch from min(s.last_at) - min(s.first_at)) / 864000)::integer)) as width
        from span s
        left join unnest('{1 min,5 min,15 min,1 h,3 h,6 h,24 h}'::interval[]) w on s.last_at - s.first_at < w * 10
    ),
    counted as (
        select date_bin(b.width, f.failed_at, 'epoch') as at, count(*) as failures from failures f, bars b group by 1
    )
    select s.first_at, s.last_at,
        (
            select coalesce(
                jsonb_agg(jsonb_build_object('starts_at', g, 'failures', coalesce(c.failures, 0)) order by g), '[]')
            from bars b
            cross join generate_series(date_bin(b.width, s.first_at, 'epoch'), s.last_at, b.width) g
            left join counted c on c.at = g
        ),
        (
            select coalesce(jsonb_agg(x order by x.failures desc, x.step), '[]')
            from (select f.step, count(*) as failures from failures f where f.step is not null group by 1) x
        )
    into first_at, last_at, over_time, by_step
    from span s;
end;
$$;

-- Other causes, in any queue within `scopes`, that began within a quarter of an hour of `onset`: how many there are,
-- and the five nearest.
--
-- A cause that has an incident is found through the incident. One that is only being retried is sought in a sample of
-- the failures of each five minutes, and counts as new if samples of the day before lack it. Fingerprints are costly to
-- work out, so failures are first grouped by their text without its digits, and only the commonest groups get one.
create or replace function mend._began_with(i mend._incident, onset timestamptz, scopes text[]) returns jsonb
language plpgsql stable as $$
declare
    margin constant interval := interval '15 minutes';
    queues constant bigint[] := array(
        select q.queue_id from mend._queue q where q.queue_id <> 0 and mend._overlaps(scopes, q.org, q.site));
begin
    return (
        with slices (is_before, starts, ends) as (
            select false, onset + n * interval '5 min', onset + (n + 1) * interval '5 min' from generate_series(-3, 2) n
            union all
            select true, onset - b.far::interval, onset - b.near::interval
            from (values ('30 min', '15 min'), ('1 h', '30 min'), ('4 h', '1 h'), ('24 h', '4 h')) b (far, near)
        ),
        sample as (
            select
                q.id as queue_id, bool_or(s.is_before) as is_old, min(f.failed_at) as first_at, count(*) as failures,
                min(array[f.task_id, f.seq]) as failure_key
            from unnest(queues) q (id)
            cross join slices s
            cross join lateral (
                select * from mend._failure x
                where x.queue_id = q.id and x.failed_at >= s.starts and x.failed_at < s.ends
                    and ('' = any (scopes) or mend._covers(scopes, x.org, x.site))
                order by x.failed_at limit 100
            ) f
            group by q.id, f.error_type, f.code, f.http_status, translate(mend._head(f.message, 200), '0123456789', '')
        ),
        known as materialized (
            select s.*, mend.fingerprint(f.message, f.error_type, f.code, f.http_status) as fingerprint
            from (
                select *, row_number() over (partition by is_old order by failures desc, failure_key) as n from sample
                where queue_id in (select x.queue_id from sample x where not x.is_old)
            ) s
            cross join lateral (
                select * from mend._failure x where x.task_id = s.failure_key[1] and x.seq = s.failure_key[2] limit 1
            ) f
            where s.n <= 20
        ),
        causes as (
            select k.queue_id, k.fingerprint, min(k.first_at) as first_at, min(k.failure_key) as failure_key,
                null::bigint as id
            from known k group by 1, 2 having not bool_or(k.is_old)
            union all
            select s.queue_id, s.fingerprint, mend._first_failed_at(s), null, s.incident_id
            from mend._incident s
            where s.queue_id = any (queues) and mend._sees_incident(scopes, s) and (
                s.opened_at between onset - margin and onset + margin
                or s.opened_at between i.opened_at - margin and i.opened_at + margin
                or s.closed_at is null and (s.queue_id, s.fingerprint) in (
                    select k.queue_id, k.fingerprint from known k group by 1, 2 having not bool_or(k.is_old)))
        ),
        others as (
            select c.queue_id, c.fingerprint, min(c.first_at) as first_at, min(c.failure_key) as failure_key,
                min(c.id) as id, count(*) over () as total
            from causes c
            where (c.queue_id, c.fingerprint) <> (i.queue_id, i.fingerprint)
            group by 1, 2
            order by abs(extract(epoch from min(c.first_at) - onset)), 1, 2
            limit 5
        )
        select jsonb_build_object('total', coalesce(max(o.total), 0), 'nearest', coalesce(jsonb_agg(
            jsonb_build_object(
                'queue', (mend._queue_by_id(o.queue_id)).name, 'fingerprint', o.fingerprint, 'incident_id', o.id,
                'first_at', date_trunc('second', o.first_at), 'cause', mend._headline(f.message, f.error_type))
            order by o.first_at, o.queue_id, o.fingerprint), '[]'))
        from others o
        left join lateral (
            select x.message, x.error_type from mend._failure x
            where x.task_id = o.failure_key[1] and x.seq = o.failure_key[2]
            union all
            select x.message, x.error_type from mend._incident s, mend._example_of(s, scopes) x
            where s.incident_id = o.id
            limit 1
        ) f on true
    );
end;
$$;

-- When the task that opened an incident first failed of its cause. The incident opens only once the retries are spent.
create or replace function mend._first_failed_at(i mend._incident) returns timestamptz
language plpgsql stable as $$
begin
    return least(i.opened_at, (
        select min(f.failed_at)
        from (select * from mend._failure s where s.task_id = i.task_id and s.seq <= i.failure_seq
            order by s.seq desc limit 20) f
        where i.fingerprint
            = coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status))));
end;
$$;

-- A failure that shows an incident's cause. It is the failure that opened the incident, unless that is pruned, is
-- outside `scopes`, or belongs to a task that has left the incident. Then it is the last failure of one of the
-- incident's tasks. The view mend.incidents differs: it keeps to the opening failure even when the task has left.
create or replace function mend._example_of(i mend._incident, scopes text[]) returns mend._failure
language plpgsql stable as $$
declare
    f mend._failure;
begin
    select x.* into f
    from (
        select i.task_id where exists (
            select from (select * from mend._task s where s.task_id = i.task_id offset 0) t
            where t.incident_id = i.incident_id
                and (t.closed_at is null or i.closed_at is not null) and mend._covers(scopes, t.org, t.site))
        union all
        (select m from mend._members_of(i, scopes) m limit 5)
    ) c (task_id)
    cross join lateral (
        select * from mend._failure s where s.task_id = c.task_id
        order by (s.task_id, s.seq) = (i.task_id, i.failure_seq) desc, s.seq desc limit 1
    ) x
    limit 1;
    if not found then
        select * into f from mend._failure s
        where s.task_id = i.task_id and s.seq = i.failure_seq and mend._covers(scopes, s.org, s.site);
    end if;
    return f;
end;
$$;

-- The tasks of an incident that lie within `scopes`: the open ones or, once it has closed, those that closed in it.
create or replace function mend._members_of(i mend._incident, scopes text[]) returns setof bigint
language sql stable as $$
    select m.task_id from mend._incident_task as m
    where i.closed_at is null and mend._covers(scopes, i.org, null) and m.incident_id = i.incident_id
    union all
    select t.task_id from mend._tasks_in(i.incident_id) as t
    where i.closed_at is null and not mend._covers(scopes, i.org, null) and mend._covers(scopes, t.org, t.site)
    union all
    select t.task_id from mend._task as t
    where i.closed_at is not null and t.queue_id = i.queue_id and t.closed_at between i.opened_at and i.closed_at
        and t.incident_id = i.incident_id and ('' = any(scopes) or mend._covers(scopes, t.org, t.site));
$$;

-- The latest redrive that has tasks of an incident's cause, as a list of ids that is empty if there is none.
create or replace function mend._latest_redrives_of(i mend._incident, scopes text[]) returns bigint[]
language plpgsql stable as $$
begin
    return array(
        select r.redrive_id from mend._redrive r
        where r.queue_id = i.queue_id and r.started_at between i.opened_at and coalesce(i.closed_at, 'infinity')
            and mend._overlaps(scopes, r.org, r.site) and exists (
                select from (
                    select d.task_id from mend._redriven d
                    where d.redrive_id = r.redrive_id and mend._covers(scopes, d.org, d.site) limit 1000
                ) d
                cross join lateral (select t.incident_id from mend._task t where t.task_id = d.task_id offset 0) t
                cross join lateral (select * from mend._incident x where x.incident_id = t.incident_id offset 0) x
                where x.fingerprint = i.fingerprint and x.step is not distinct from i.step)
        order by r.redrive_id desc limit 1);
end;
$$;

-- How many earlier incidents within `scopes` had this cause, and what ended the latest. For an incident that has
-- closed, the latest is that incident itself.
create or replace function mend._history_of(i mend._incident, scopes text[]) returns jsonb
language plpgsql stable as $$
declare
    earlier constant bigint[] := array(
        select s.incident_id from mend._incident s
        where s.queue_id = i.queue_id and s.fingerprint = i.fingerprint and s.closed_at is not null
            and s.step is not distinct from i.step and s.incident_id <> i.incident_id
            and s.closed_at <= coalesce(i.closed_at, 'infinity') and mend._covers(scopes, s.org, s.site)
        order by s.closed_at desc, s.incident_id desc);
    latest mend._incident := i;
    outcome text;
    act mend._audit;
begin
    if i.closed_at is null then
        select * into latest from mend._incident s where s.incident_id = earlier[1];
    end if;
    if latest.incident_id is null then
        return jsonb_build_object('earlier', 0, 'last', null, 'summary', 'No earlier incident had this cause.');
    end if;

    select t.state into outcome from mend._task t
    where t.queue_id = i.queue_id and t.closed_at between latest.opened_at and latest.closed_at
        and t.incident_id = latest.incident_id and mend._covers(scopes, t.org, t.site)
    order by t.closed_at desc limit 1;
    select * into act from mend._audit a
    where a.incident_id = latest.incident_id and mend._covers(scopes, a.org, a.site)
        and a.action in ('redrive', 'auto_redrive', 'run_now', 'resolve', 'cancel', 'compensate')
    order by a.acted_at desc, a.audit_id desc limit 1;

    return jsonb_build_object(
        'earlier', cardinality(earlier),
        'last', jsonb_build_object(
            'incident_id', latest.incident_id, 'opened_at', date_trunc('second', latest.opened_at),
            'closed_at', date_trunc('second', latest.closed_at), 'outcome', outcome, 'action', act.action,
            'actor', act.actor, 'reason', act.reason),
        'summary', concat(
            mend._pluralize(nullif(cardinality(earlier), 0), 'earlier incident', 'earlier incidents')
                || ' had this cause. ',
            format('Incident %s closed %s ago, after %s.', latest.incident_id,
                mend._in_words(mend.now() - latest.closed_at), mend._in_words(latest.closed_at - latest.opened_at)),
            case when act.action is null then ' Nobody had acted on it.' else concat(
                ' The last action was ', replace(act.action, '_', ' '), ' by ', act.actor,
                ' ("' || act.reason || '")', '.')
            end,
            ' Its last task closed as ' || outcome || '.'));
end;
$$;

-- What to type next about an incident, of which `t` is one task. The commands hold only numbers, so they are safe to
-- paste into any shell.
create or replace function mend._next_commands(i mend._incident, t mend._task, all_orgs boolean, can_undo boolean)
returns jsonb
language plpgsql stable as $$
declare
    named constant text := concat(i.incident_id, case when all_orgs then ' --all-orgs' end);
    is_open constant boolean := i.closed_at is null;
    has_doubts constant boolean := exists (select from mend._doubts_in(i.incident_id));
    is_undo constant boolean := exists (
        select from mend._checkpoint c where c.task_id = t.parent_id and c.undo_task_id = t.task_id);
    is_observed constant boolean := t.stop_reason is not distinct from 'row_deleted'
        or exists (select from mend._watch w where w.queue_id = i.queue_id and not w.retry);
begin
    return (
        select coalesce(
            jsonb_agg(jsonb_build_object('command', 'pg-mend ' || c.command, 'why', c.why) order by c.n), '[]')
        from (values
            (1, is_open and i.acknowledged_at is null, 'ack ' || named, 'say that you are on it'),
            (2, t.task_id is not null, 'explain ' || t.task_id, 'see what was tried for one task'),
            (3, is_open and not is_observed and coalesce(t.stop_reason, '') not in ('in_doubt', 'row_left'),
                format('redrive -i %s --canary 1', named), 'once it is fixed'),
            (4, is_open and can_undo, 'cancel -i ' || named, 'undo their steps, and close them'),
            (5, is_open, 'resolve -i ' || named, case
                when can_undo then 'close them, and leave their steps done' || case
                    when has_doubts then ', once you have checked those in doubt' else '' end
                when is_undo then 'once you have undone each step by hand'
                when has_doubts or t.stop_reason in ('in_doubt', 'row_changed', 'row_left')
                    then 'once you have checked each step, and undone it if need be'
                when is_observed then 'once your job system has rerun them' else 'close them without running' end)
        ) c (n, applies, command, why)
        where c.applies
    );
end;
$$;
