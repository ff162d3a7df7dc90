-- Inserts new tasks into mend._task, including alerts, which are tasks in the built-in queue mend.alerts (queue_id 0).
-- mend._insert_tasks is the general path; mend._insert_one, mend._insert_rows and mend._insert_leased are cheaper forms
-- for a plain enqueue, a job table and a sweep. A column of mend._task that needs a value from the start must be set in
-- all four. Once mend._insert_alert has inserted an alert, it waits for mend.claim_alerts (7_operate/alerts.sql) to
-- turn it into a page.

-- Inserts a waiting task for each payload, and returns their ids. With a key there must be one payload, and no task is
-- inserted if the key already has an open one.
create or replace function mend._insert_tasks(
    q mend._queue,
    scope mend._scope,
    payloads jsonb[],
    for_key text default null,
    due_at timestamptz default null,
    time_allowed interval default null,
    task_owner text default null,
    parent bigint default null
) returns bigint[]
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    due constant timestamptz := coalesce(due_at, now);
    allowed constant interval := coalesce(time_allowed, q.deadline);
    starts_at constant timestamptz := greatest(due, now);
    goes_stale_at timestamptz;
    id bigint;
    ids bigint[];
begin
    if for_key is not null then
        select k.task_id into id from mend._take_keys(q, scope, array[for_key]) k;
        if not found then
            return array[]::bigint[];
        end if;
    end if;
    -- Another task's max_age runs from its first failure. An alert's runs from when it is due, so that the watchdog
    -- cancels an alert that nobody claims.
    if q.queue_id = 0 then
        goes_stale_at := due + (mend._policy_for(q, null, null, scope.org, scope.site)).max_age;
    end if;

    with made as (
        insert into mend._task (
            task_id, queue_id, org, site, key, payload, owner, parent_id,
            created_at, run_at, deadline, deadline_at, warn_at, stale_at)
        overriding system value
        select
            coalesce(id, nextval('mend._task_task_id_seq')), q.queue_id, scope.org, scope.site, for_key,
            u.payload, task_owner, parent, now, due, allowed, starts_at + allowed, starts_at + allowed * 0.8,
            goes_stale_at
        from unnest(payloads) u (payload)
        returning task_id
    )
    select coalesce(array_agg(task_id), '{}') into ids from made;
    return ids;
end;
$$;

-- The fast path of mend._insert_tasks, for one task that has no key, deadline or owner and is due now.
create or replace function mend._insert_one(queue bigint, for_org text, for_site text, given jsonb, out id bigint)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    insert into mend._task (queue_id, org, site, payload, created_at, run_at)
    values (queue, for_org, for_site, given, now, now)
    returning task_id into id;
end;
$$;

-- Inserts a waiting task for each failed row of a job table. The arrays are parallel, and so are the returned ids, with
-- null for a key that already has an open task.
create or replace function mend._insert_rows(
    q mend._queue, scope mend._scope, keys text[], details mend._row_details[], spent_attempts integer[],
    failing_since timestamptz[]
)
returns bigint[]
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    ids bigint[] := array_fill(null::bigint, array[cardinality(keys)]);
    taken record;
begin
    for taken in select k.task_id, k.place from mend._take_keys(q, scope, keys) k loop
        ids[taken.place] := taken.task_id;
    end loop;

    insert into mend._task (
        task_id, queue_id, org, site, key, title, owner, step, created_at, run_at, deadline, deadline_at, warn_at,
        attempt, failing_since)
    overriding system value
    select
        u.task_id, q.queue_id, scope.org, scope.site, u.key, left(u.title, 1000), left(u.owner, 200), u.kind, now, now,
        q.deadline, now + q.deadline, now + q.deadline * 0.8, coalesce(u.attempt, 0), u.since
    from rows from (unnest(ids), unnest(keys), unnest(spent_attempts), unnest(failing_since), unnest(details))
        u (task_id, key, attempt, since)
    where u.task_id is not null;
    return ids;
end;
$$;

-- Inserts the items of a sweep as tasks that are already leased to a run, since inserting and then leasing would write
-- each row twice. A key that already has an open task is left out.
create or replace function mend._insert_leased(
    q mend._queue, scope mend._scope, run bigint, keys text[], versions text[]
)
returns setof mend.claimed
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    return query
    insert into mend._task as t (
        task_id, queue_id, org, site, key, run_id, state, token, lease, run_at, created_at,
        deadline, deadline_at, warn_at)
    overriding system value
    select
        k.task_id, q.queue_id, scope.org, scope.site, k.key, run, 'running', nextval('mend._token'), q.lease,
        now + q.lease, now, q.deadline, now + q.deadline, now + q.deadline * 0.8
    from mend._take_keys(q, scope, keys, versions) k
    returning t.task_id, t.token, t.key, t.payload, 1, '{}'::jsonb, t.org, t.site, t.lease;
end;
$$;

-- Locks and returns the open task of a key in the org of `scope`. If there is none, `or_create` inserts one.
create or replace function mend._lock_key(q mend._queue, scope mend._scope, for_key text, or_create boolean)
returns mend._task
language plpgsql as $$
declare
    id bigint;
    t mend._task;
begin
    -- This loops because another transaction can insert or close the task between any two of these statements.
    loop
        id := mend._task_of_key(q.queue_id, scope.org, for_key);
        if id is not null then
            select * into t from mend._task s where s.task_id = id and mend._is_open(s.state) for update;
        end if;
        exit when t.task_id is not null or not or_create;
        perform mend._insert_tasks(q, scope, '{null}', for_key);
    end loop;
    return t;
end;
$$;

-- Enqueues an alert of a single event in queue `q`, unless the queue's escalation policy has no targets. A trouble that
-- lasts goes through mend._owe_page instead. A failed alert raises no alert, or an outage of the delivery service would
-- add alerts without end.
create or replace function mend._alert(
    kind text, q mend._queue, for_org text, for_site text, task_owner text, summary text, detail jsonb
) returns void
language plpgsql as $$
begin
    perform mend._insert_alert(mend._alert_payload(kind, q, for_org, for_site, task_owner, summary, detail))
    where q.queue_id <> 0 and (mend._escalation_for(q.queue_id, for_org, for_site)).targets <> '{}';
end;
$$;

-- The payload of an alert about queue `q`. `detail` is merged in, and may replace the default target. A stall of the
-- poller itself belongs to no queue, and is filed under mend.alerts.
create or replace function mend._alert_payload(
    kind text, q mend._queue, for_org text, for_site text, task_owner text, summary text, detail jsonb
) returns jsonb
language plpgsql stable as $$
begin
    return jsonb_build_object(
        'kind', kind, 'queue', q.name, 'org', for_org, 'site', for_site, 'owner', coalesce(task_owner, q.owner),
        'target', 'owner',
        'summary', format('%s: %s', case when q.queue_id = 0 then 'pg_mend' else q.name end, summary)
            || coalesce(': ' || mend._headline(detail ->> 'message', detail ->> 'error_type'), '')
    ) || detail;
end;
$$;

-- Enqueues an alert in mend.alerts and returns it, or null if `alert_key` already has an open one.
create or replace function mend._insert_alert(payload jsonb, alert_key text default null) returns mend._task
language plpgsql as $$
declare
    alerts constant mend._queue := mend._alerts_queue();
    ids constant bigint[] := mend._insert_tasks(
        alerts, (payload ->> 'org', payload ->> 'site'), array[payload], alert_key, task_owner => payload ->> 'owner');
begin
    perform mend._wake(alerts);
    return (select t from mend._task t where t.task_id = ids[1]);
end;
$$;
