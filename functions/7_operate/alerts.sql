-- Turns due alerts into messages for whatever delivers them. An alert is an ordinary task in the queue `mend.alerts`,
-- so it is leased, retried and completed like any other. `claim_alerts` drops those that are out of date, folds the
-- alerts of one cause in several orgs into one page, and folds many pages for one reader into a digest. It runs with
-- the caller's rights, so a message says only what the caller may see. For the planner idioms, see "Planner idioms" in
-- docs/CONTRIBUTING.md.

create or replace function mend.claim_alerts(
    max_alerts integer default 1000, digest_above integer default 5, worker text default null
)
returns table (task_ids bigint[], tokens bigint[], target text, owner text, org text, kind text, title text, body text)
language plpgsql as $$
declare
    claimed mend.claimed[];
begin
    perform mend._require(coalesce(digest_above >= 1, false), 'digest_above', digest_above, 'at least 1');
    claimed := mend._claim_fresh_alerts(max_alerts, worker);

    return query
    with alerts as (
        select
            c.task_id, c.token, c.org, c.payload, mend._reader_of_alert(c.payload) as reader, i.incident_id,
            -- Alerts with the same reader and `page_key`, which is the queue, cause and kind of job, become one page.
            -- The key is null for an incident with no org, and for an org that has escalation targets of its own, so
            -- each of those gets a page to itself.
            case when i.org is not null and not (mend._escalation_for(i.queue_id, i.org, i.site)).is_orgs_own
                then array[i.queue_id::text, i.fingerprint, i.step] end as page_key
        from unnest(claimed) c
        left join mend._incident i on i.incident_id = any (array[mend._incident_of_alert(c.payload)])
    ),
    pages as (
        select
            jsonb_agg(jsonb_build_array(a.task_id, a.token) order by a.task_id) as leases, a.reader,
            min(a.task_id) as first_id, (array_agg(a.payload order by a.task_id))[1] as payload,
            (array_agg(a.incident_id order by a.task_id))[1] as incident_id, a.page_key is not null as all_orgs,
            case when a.page_key is null or (select count(*) from mend._same_cause(min(a.incident_id))) = 1
                then min(a.org) end as org
        from alerts a
        group by a.reader, a.page_key, case when a.page_key is null then a.task_id end
    ),
    addressed as (
        select
            p.*, digest_kind, count(*) over readers > digest_above as is_flood,
            row_number() over (readers order by p.first_id) as n
        from pages p
        -- All-clears and reminders are folded only with their own kind, since a `digest` wakes people.
        cross join lateral (
            select case when mend.alert_severity(p.payload ->> 'kind') = 'failure'
                then 'digest' else p.payload ->> 'kind' end
        ) t (digest_kind)
        window readers as (partition by p.org, p.reader, digest_kind)
    ),
    messages as (
        select
            jsonb_path_query_array(jsonb_agg(a.leases order by a.n), '$[*][*]') as leases, a.reader, a.org, a.is_flood,
            case when count(distinct a.payload ->> 'owner') = 1 then min(a.payload ->> 'owner') end as owner,
            case when a.is_flood then a.digest_kind else min(a.payload ->> 'kind') end as kind,
            count(*) as pages, min(a.first_id) as first_id, min(a.payload ->> 'queue') as queue,
            min(a.incident_id) as incident_id, bool_or(a.all_orgs) as all_orgs, min(a.payload ->> 'task_id') as task_id,
            string_agg(coalesce(a.payload ->> 'summary', ''), e'\n' order by a.n) filter (where a.n <= 20) as summary
        from addressed a
        group by a.org, a.reader, a.digest_kind, a.is_flood, case when not a.is_flood then a.first_id end
    )
    select
        array(select (l ->> 0)::bigint from jsonb_array_elements(m.leases) l),
        array(select (l ->> 1)::bigint from jsonb_array_elements(m.leases) l),
        m.reader[1], m.owner, m.org, m.kind,
        'pg_mend: ' || case
            when m.is_flood then m.pages || ' alerts'
            else concat_ws(' in ', replace(m.kind, '_', ' '), nullif(m.queue, 'mend.alerts'))
        end,
        concat_ws(e'\n', m.summary, case when m.pages > 20 then format('... and %s more.', m.pages - 20) end, case
            when mend.alert_severity(m.kind) = 'success' then null
            when m.is_flood then 'pg-mend status'
            when m.incident_id is not null then mend._page_body(m.incident_id, m.all_orgs)
            when m.task_id similar to '[0-9]+' then 'pg-mend explain ' || m.task_id
            when m.kind in ('stalled', 'pause_reminder', 'breaker_opened') then 'pg-mend status'
        end)
    from messages m
    order by m.first_id;
end;
$$;

comment on function mend.claim_alerts is
'Claims due alerts and returns them as plain-text messages. One cause is one message, however many orgs it touches, '
'and more than `digest_above` for one reader are folded into a digest. Report each delivery with `complete_many` or '
'`fail_many`. Role: worker.';

create or replace function mend.alert_severity(kind text) returns text
language sql immutable as $$
    select case
        when kind in ('incident_closed', 'breaker_closed', 'stall_cleared') then 'success'
        when kind = 'pause_reminder' then 'info'
        else 'failure'
    end;
$$;

comment on function mend.alert_severity is
'How to present an alert or message of this `kind`: `success` for an all-clear, `info` for a reminder, and `failure` '
'for any other. Only a `failure` should wake someone.';

create or replace function mend.page_key(task_id bigint) returns text
language plpgsql stable
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set jit = off
as $$
declare
    t mend._task;
    i mend._incident;
begin
    select * into t from mend._task s where s.task_id = page_key.task_id;
    perform mend._authorize('worker', 'task ' || coalesce(task_id::text, 'NULL'), found, t.org, t.site);
    select * into i from mend._incident s where s.incident_id = mend._incident_of_alert(t.payload);
    return case when t.queue_id = 0 then left(encode(sha256(convert_to(case
        when i.incident_id is not null then jsonb_build_array('incident', i.queue_id, i.fingerprint, i.step)
        when t.payload ? 'breaker' then jsonb_build_array('breaker', t.payload -> 'breaker', t.payload -> 'step')
        when t.payload ? 'cause' then jsonb_build_array('stall', t.payload -> 'queue', t.payload -> 'cause')
        else jsonb_build_array('alert', t.task_id)
    end::text, 'UTF8')), 'hex'), 32) end;
end;
$$;

comment on function mend.page_key is
'The identity of an alert''s page, for a paging service. The pages of one cause share it, and so does their all-clear. '
'Null for a task that is no alert. Role: worker.';

-- Claims due alerts, and at once completes those that need no delivery: their incident has closed, or their reader has
-- already been paged about the cause. Returns the rest. If that leaves none it claims again, so that an empty result
-- means that nothing is due.
create or replace function mend._claim_fresh_alerts(max_alerts integer, worker text) returns mend.claimed[]
language plpgsql as $$
declare
    claimed mend.claimed[];
    stale bigint[];
begin
    loop
        claimed := array(select c from mend.claim('mend.alerts', max_alerts, worker) c);
        stale := array(
            select c.task_id from unnest(claimed) c
            where mend._incident_of_alert(c.payload) is not null and not exists (
                select from mend._incident i
                where i.incident_id = mend._incident_of_alert(c.payload) and (i.closed_at is null) is true offset 0));
        stale := stale || mend._already_paged(
            array(select c.task_id from unnest(claimed) c where c.task_id <> all (stale)));
        if stale = '{}' then
            return claimed;
        end if;

        perform mend.complete_many(array_agg(c.task_id), array_agg(c.token))
        from unnest(claimed) c where c.task_id = any (stale);
        claimed := array(select c from unnest(claimed) c where c.task_id <> all (stale));
        exit when cardinality(claimed) > 0;
    end loop;
    return claimed;
end;
$$;

-- Which of these claimed alerts need no page, because their reader has had one about the same cause in another org and
-- the cause has not grown tenfold since. Each other alert is recorded in its incident's `page_ids`, for when the cause
-- reaches the next org. Only a worker of all orgs may compare orgs, so any other gets an empty array.
create or replace function mend._already_paged(alert_ids bigint[]) returns bigint[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    a record;
    paged mend._incident;
    duplicates bigint[] := array[]::bigint[];
begin
    if '' <> all (mend._require_scopes('worker')) then
        return duplicates;
    end if;

    for a in
        with alerts as materialized (
            select t.task_id, t.payload, i.incident_id, array[i.queue_id::text, i.fingerprint, i.step] as page_key
            from mend._task t
            join mend._incident i on i.incident_id = any (array[mend._incident_of_alert(t.payload)])
            -- A re-alert has no key, and is always delivered.
            where t.task_id = any (alert_ids) and t.queue_id = 0 and t.key is not null and i.org is not null
                and not (mend._escalation_for(i.queue_id, i.org, i.site)).is_orgs_own
            for no key update of i skip locked
        ),
        sizes as materialized (
            select c.page_key, (
                select count(*) from mend._same_cause(c.id) s
                join mend._incident_task m on m.incident_id = any (array[s.incident_id])
            ) as tasks
            from (select s.page_key, min(s.incident_id) as id from alerts s group by 1) c
        )
        select * from alerts join sizes using (page_key)
    loop
        select s.* into paged
        from mend._same_cause(a.incident_id) s
        join mend._task p on p.task_id = any (s.page_ids)
        where s.incident_id <> a.incident_id and a.tasks < 10 * s.paged_tasks and p.state = 'succeeded'
            and mend._reader_of_alert(p.payload) = mend._reader_of_alert(a.payload)
        limit 1;
        if found then
            duplicates := duplicates || a.task_id;
            -- An acknowledgement of the incident that was paged counts for this one too.
            update mend._incident i
            set folded_into = paged.incident_id, acknowledged_tasks = coalesce(i.acknowledged_tasks, a.tasks),
                acknowledged_at = coalesce(i.acknowledged_at, paged.acknowledged_at),
                acknowledged_by = coalesce(i.acknowledged_by, paged.acknowledged_by)
            where i.incident_id = a.incident_id;
            perform mend._set_incident_alarm(array[a.incident_id]);
        else
            update mend._incident i
            set page_ids = array_remove(i.page_ids, a.task_id) || a.task_id, paged_tasks = a.tasks, folded_into = null
            where i.incident_id = a.incident_id;
        end if;
    end loop;
    return duplicates;
end;
$$;

-- What a page says of an incident below its first line, as things stand and as far as the caller can see.
-- With `all_orgs` it counts the same cause in other orgs too.
create or replace function mend._page_body(id bigint, all_orgs boolean) returns text
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    now constant timestamptz := mend.now();
    i mend._incident;
    t mend._task;
    whole record;
    escalation record;
    doubts record;
begin
    select * into i from mend._incident s where s.incident_id = id;
    -- The example task: of the incident's first few, one that is still stopped and not being retried as a canary.
    select * into t from mend._task s
    where s.task_id = any (array(
        select m.task_id from mend._incident_task m where m.incident_id = id order by m.task_id limit 20))
    order by s.stop_reason is null, s.task_id limit 1;
    select
        sum((select count(*) from mend._incident_task m where m.incident_id = s.incident_id))::bigint as tasks,
        count(s.org) as orgs, min(s.org) as org,
        min(least(s.opened_at, (select min(f.failed_at) from mend._failure f where f.task_id = s.task_id))) as since
    into whole
    from mend._same_cause(id) s
    where s.incident_id = id or all_orgs and (i.target <> 'owner' or s.owner is not distinct from i.owner);
    escalation := mend._escalation_for(i.queue_id, i.org, i.site);

    select count(distinct d.task_id) as tasks, min(d.task_id) as task_id into doubts from mend._doubts_in(id) d;

    return concat_ws(e'\n',
        concat(
            mend._pluralize(whole.tasks, 'task', 'tasks'),
            case when whole.orgs > 1 then format(' in %s orgs', whole.orgs) else ' in org ' || whole.org end,
            ', failing since ', to_char(whole.since at time zone 'UTC', 'YYYY-MM-DD HH24:MI'), ' UTC.'),
        mend._doubts_in_words(doubts.task_id) || case when doubts.tasks > 1
            then format(' So are steps of %s.', mend._pluralize(doubts.tasks - 1, 'more task', 'more tasks'))
            else '' end,
        case when t.stop_reason is distinct from 'in_doubt' then 'Tried: ' end || concat_ws(', ',
            mend._pluralize(t.failures, 'attempt', 'attempts') || coalesce(' (' || t.class || ')', ''),
            case when t.on_recovery is not null then 'a recovery' end,
            (select 'undoing its steps' from mend._checkpoint c
                where c.task_id = t.task_id and c.undo = 'undone' limit 1)
        ) || '.',
        concat(
            'Next: ', case
                when t.state <> 'dead'
                    then concat('another try', ' in ' || mend._in_words(greatest(mend._due_at(t) - now, '0')))
                when t.stop_reason = 'in_doubt' then 'nothing, until someone checks it and resolves'
                when t.stop_reason in ('observed', 'row_deleted')
                    then 'nothing, until someone runs the job again in the job system, or resolves'
                else coalesce(mend._next_auto_redrive(i), 'no more tries until someone redrives')
            end, '.',
            ' Unless acknowledged, it goes to '
                || escalation.targets[mend._next_target_position(i, escalation.targets)] || ' in '
                || mend._in_words(greatest(i.escalated_at + escalation.after - now, '0')) || '.'),
        'pg-mend incident ' || id);
end;
$$;

-- The incident that an alert is about, or null. Any worker of `mend.alerts` can enqueue an alert, so the payload is
-- checked before it is cast.
create or replace function mend._incident_of_alert(payload jsonb) returns bigint
language sql immutable as $$
    select case
        when payload ->> 'kind' = 'incident' and payload ->> 'incident_id' similar to '[0-9]{1,18}'
            then (payload ->> 'incident_id')::bigint
    end;
$$;

-- Who is to read an alert: its target, and for the target `owner` which owner. Equal values mean the same people.
create or replace function mend._reader_of_alert(payload jsonb) returns text[]
language sql immutable as $$
    select case
        when coalesce(payload ->> 'target', 'owner') = 'owner' then array['owner', payload ->> 'owner']
        else array[payload ->> 'target']
    end;
$$;
