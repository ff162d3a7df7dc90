create or replace function mend.incident(incident_id bigint) returns jsonb
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off set timezone = 'UTC'
as $$
declare
    scopes constant text[] := mend._scopes('viewer');
    i mend._incident;
    q mend._queue;
    t mend._task;
    f mend._failure;
    spread record;
    state text;
begin
    select * into i from mend._incident s where s.incident_id = incident.incident_id;
    if not (found and mend._sees_incident(scopes, i)) then
        perform mend._refuse('viewer', 'incident ' || coalesce(incident_id::text, 'NULL'), false);
    end if;
    q := mend._queue_by_id(i.queue_id);
    spread := mend._spread_of(i, scopes);
    f := mend._example_of(i, scopes);
    select * into t from mend._task s where s.task_id = f.task_id;
    state := case
        when i.closed_at is not null then 'closed'
        when not mend._is_waiting_for_a_person(i.incident_id) then 'retrying'
        when i.acknowledged_at is not null then 'acknowledged'
        else 'open'
    end;

    return jsonb_build_object(
        'incident_id', i.incident_id, 'queue', q.name, 'org', i.org, 'step', i.step, 'state', state,
        'fingerprint', i.fingerprint, 'class', f.class, 'target', i.target, 'acknowledged_by', i.acknowledged_by,
        'opened_at', date_trunc('second', i.opened_at), 'closed_at', date_trunc('second', i.closed_at),
        'cause', coalesce(mend._headline(f.message, f.error_type), 'No message is stored.'),
        'summary', concat(
            format('Incident %s in queue %s is %s', i.incident_id, q.name, state),
            case when state = 'acknowledged' then ' by ' || i.acknowledged_by
                when state <> 'closed' then ', with ' || i.target end,
            '. Its cause ', case when state = 'closed' then 'held ' else 'holds ' end,
            mend._counted(spread.tasks, 'task', 'tasks'),
            case when spread.orgs > 1 then format(' in %s orgs', spread.orgs) else ' in org ' || i.org end,
            ', and first failed ' || mend._in_words(mend.now() - spread.first_at) || ' ago',
            ' and last ' || mend._in_words(mend.now() - spread.last_at) || ' ago', '.',
            ' Class: ' || f.class || coalesce(' (rule: ' || f.rule || ').', ' (no rule matched).'),
            case when spread.sampled < spread.tasks
                then format(' Failures are counted in a sample of %s.', mend._counted(spread.sampled, 'task', 'tasks'))
            end),
        'tasks', spread.tasks, 'orgs', spread.orgs, 'sampled', spread.sampled,
        'first_at', date_trunc('second', spread.first_at), 'last_at', date_trunc('second', spread.last_at),
        'example', case when f.task_id is not null then jsonb_build_object(
            'task_id', t.task_id, 'key', t.key, 'org', t.org, 'payload', t.payload, 'step', f.step,
            'message', f.message, 'error_type', f.error_type, 'code', f.code, 'http_status', f.http_status,
            'traceback', f.traceback, 'failed_at', date_trunc('second', f.failed_at)) end,
        'in_doubt', (
            select coalesce(jsonb_agg(d), '[]') from (
                select x.task_id, x.step, x.idempotency_key, count(*) over () as of
                from mend._doubts_in(i.incident_id) x where mend._covers(scopes, x.org, x.site)
                order by x.task_id, x.step limit 20) d),
        'over_time', spread.over_time, 'by_org', spread.by_org, 'by_step', spread.by_step,
        'began_with', mend._began_with(i, coalesce(spread.first_at, i.opened_at), scopes),
        'history', mend._history_of(i, scopes),
        'next', mend._next_commands(i, t, jsonb_array_length(spread.by_org) > 1));
end;
$$;

comment on function mend.incident is
'All that is known of an incident, as far as the caller can see: its `cause`, an `example` with traceback and payload, '
'the first steps `in_doubt`, the spread `over_time`, `by_org` and `by_step`, what else `began_with` it, the `history` '
'of its cause, and the `next` commands. '
'An open incident is counted together with those of its cause in other orgs. Role: viewer.';
