-- Turns due alerts into messages for whatever delivers them. An alert is an ordinary task in the queue `mend.alerts`,
-- so it is leased, retried and completed like any other. `claim_alerts` raises those that are owed
-- (owed_pages.sql), drops those that are out of date, folds the alerts of one cause in several orgs into one page, and
-- folds many pages for one reader into a digest. It runs with the caller's rights, so a message says only what the
-- caller may see. For the planner idioms, see "Planner idioms" in docs/CONTRIBUTING.md.

create or replace function mend.claim_alerts(
    max_alerts integer default 1000, digest_above integer default 5, worker text default null
)
returns table (task_ids bigint[], tokens bigint[], target text, owner text, org text, kind text, title text, body text)
language plpgsql as $$
declare
    claimed mend.claimed[];
begin
    perform mend._require(coalesce(digest_above >= 1, false), 'digest_above', digest_above, 'at least 1');
    perform mend._review_undelivered_pages();
    claimed := mend._claim_fresh_alerts(max_alerts, worker);

    return query
    with alerts as (
        select c.task_id, c.token, c.org, c.payload, mend._reader_of_alert(c.payload) as reader, s.shared_key, s.orgs,
            (select i.incident_id from mend._incident i where i.incident_id = mend._incident_of_alert(c.payload))
        from unnest(claimed) c
        full join mend._share_pages(array(select x.task_id from unnest(claimed) x)) s on s.task_id = c.task_id
    ),
    pages as (
        select
            jsonb_agg(jsonb_build_array(a.task_id, a.token) order by a.task_id) as leases, a.reader,
            min(a.task_id) as first_id, (array_agg(a.payload order by a.task_id))[1] as payload,
            (array_agg(a.incident_id order by a.task_id))[1] as incident_id, a.shared_key is not null as all_orgs,
            max(a.orgs) as orgs,
            case when coalesce(max(a.orgs), 1) <= 1 and count(a.org) = count(*) and min(a.org) = max(a.org)
                then min(a.org) end as org
        from alerts a
        group by a.reader, a.shared_key, a.payload ->> 'kind', case when a.shared_key is null then a.task_id end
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
            count(*) as pages, min(a.first_id) as first_id, min(mend._subject_of(a.payload)) as subject,
            max(a.orgs) as orgs,
            min(a.incident_id) as incident_id, bool_or(a.all_orgs) as all_orgs, min(a.payload ->> 'task_id') as task_id,
            string_agg(coalesce(mend.mask(a.payload ->> 'summary'), ''), e'\n' order by a.n)
                filter (where a.n <= 20 or not a.is_flood) as summary
        from addressed a
        group by a.org, a.reader, a.digest_kind, a.is_flood, case when not a.is_flood then a.first_id end
    )
    select
        array(select (l ->> 0)::bigint from jsonb_array_elements(m.leases) l),
        array(select (l ->> 1)::bigint from jsonb_array_elements(m.leases) l),
        m.reader[1], m.owner, m.org, m.kind,
        'pg_mend: ' || case when m.is_flood then m.pages || ' alerts' else m.subject end,
        concat_ws(e'\n', m.summary, case when m.pages > 20 then format('... and %s more.', m.pages - 20) end, case
            when not m.is_flood and m.incident_id is null and m.orgs > 1 then format('It affects %s orgs.', m.orgs)
        end, case
            when mend.alert_severity(m.kind) = 'success' then null
            when m.is_flood then mend._link_or('', 'pg-mend status')
            when m.incident_id is not null then (
                select string_agg(mend.mask(l.line), e'\n' order by l.n)
                from string_to_table(mend._page_body(m.incident_id, m.all_orgs), e'\n') with ordinality l (line, n))
            when m.task_id similar to '[0-9]+'
                then mend._link_or('tasks/' || m.task_id, 'pg-mend explain ' || m.task_id)
            when m.kind in ('stalled', 'pause_reminder', 'breaker_opened') then mend._link_or('', 'pg-mend status')
        end)
    from messages m
    order by m.first_id;
end;
$$;

comment on function mend.claim_alerts is
'Claims due alerts and returns them as plain-text messages. One cause is one message, however many orgs it touches, '
'and more than `digest_above` for one reader are folded into a digest. Report each delivery with `complete_many` or '
'`fail_many`. Role: worker.';

create or replace function mend.pages_in(task_ids bigint[], title text, body text)
returns table (page_key text, task_ids bigint[], title text, body text)
language sql as $$
    with pages as materialized (
        select mend.page_key(u.id) as page_key, array_agg(u.id order by u.id) as ids, count(*) over () = 1 as is_whole
        from unnest(task_ids) as u (id)
        group by 1
    )

    select
        p.page_key, p.ids, case when p.is_whole then pages_in.title else 'pg_mend: ' || s.subject end,
        case when p.is_whole then pages_in.body
            else concat_ws(
                e'\n', coalesce(mend.mask(t.payload ->> 'summary'), s.subject),
                mend._link_or(coalesce('incidents/' || s.id, ''), 'pg-mend ' || coalesce('incident ' || s.id, 'status')))
        end
    from pages as p
    left join mend._task as t on t.task_id = any (p.ids[1:1])
    cross join lateral (select mend._subject_of(t.payload), mend._incident_of_alert(t.payload)) as s (subject, id)
    order by p.ids[1];
$$;

comment on function mend.pages_in is
'The pages in a message of `claim_alerts`, for a paging service that takes each by its `page_key`. A digest holds '
'several, each as its first line. Any other message is one page, with its own title and body. Role: worker.';

create or replace function mend._subject_of(alert jsonb) returns text
language sql immutable as $$
    select concat_ws(' in ', replace(alert ->> 'kind', '_', ' '), nullif(alert ->> 'queue', 'mend.alerts'));
$$;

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

create or replace function mend.set_dashboard_url(url text, reason text default null) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scope constant mend._scope := mend._scope_for('admin', null, null);
    address constant text := rtrim(nullif(btrim(url, e' \t\r\n'), ''), '/');
begin
    -- Every reader of a page gets the link, so it may hold neither a password nor the token of `pg-mend web`.
    perform mend._require_unquoted(
        address is null or address ~* '^https?://[^/[:space:]?#@]+(/[^[:space:]?#]*)?$' and address !~ '[[:cntrl:]]'
            and octet_length(address) <= 500,
        'url', 'like https://mend.example.com, with no password and nothing after a ?');
    delete from mend._dashboard d where d.is_only_row;
    insert into mend._dashboard (url) select address where address is not null;
    perform mend._log('set_dashboard_url', null, scope, reason, jsonb_build_object('url', address));
end;
$$;

comment on function mend.set_dashboard_url is
'Says where the web page is. Pages then end with a link to their incident or task there, in place of a command. With '
'null they name the command again. Role: admin, everywhere.';

-- The last line of a page: a link to this path of the web page if that has an address, and otherwise a command.
create or replace function mend._link_or(path text, command text) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._require_scopes('viewer');
    return coalesce((select d.url || '/' || path from mend._dashboard d where d.is_only_row), command);
end;
$$;

create or replace function mend.page_key(task_id bigint) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set jit = off
as $$
declare
    t mend._task;
begin
    select * into t from mend._task s where s.task_id = page_key.task_id;
    perform mend._authorize('worker', 'task ' || coalesce(task_id::text, 'NULL'), found, t.org, t.site);
    -- An alert of a single event has no row of mend._page, and is a page of its own.
    return case when t.queue_id = 0 then coalesce(
        t.payload ->> 'page_key',
        (select min(p.page_key) from mend._pages_of_alerts(array[t.task_id]) p),
        mend._page_key('alert', to_jsonb(t.task_id), null)
    ) end;
end;
$$;

comment on function mend.page_key is
'The identity of an alert''s page, for a paging service. The pages of one cause share it, and so does their all-clear. '
'Null for a task that is no alert. Role: worker.';

-- Claims due alerts, and at once completes those that need no delivery. Returns the rest. If that leaves none it claims
-- again, so that an empty result means that nothing is due.
create or replace function mend._claim_fresh_alerts(max_alerts integer, worker text) returns mend.claimed[]
language plpgsql as $$
declare
    ends_at constant timestamptz := mend._stop_at();
    claimed mend.claimed[];
    needless record;
begin
    -- Every alert that is claimed must also be worded before a statement_timeout strikes.
    max_alerts := least(
        mend._batch_size(max_alerts, 'max_tasks'), mend._items_before(mend._stop_at(time_limit => null), '10 ms'));
    loop
        claimed := array(select c from mend.claim('mend.alerts', max_alerts, worker) c);
        with paired as materialized (
            select c.task_id, c.token, n.result from unnest(claimed) c
            full join mend._needless_alerts(array(select x.task_id from unnest(claimed) x)) n on n.task_id = c.task_id
        )
        select array_agg(p.task_id) as ids, array_agg(p.token) as tokens, array_agg(p.result) as results into needless
        from paired p where p.result is not null;
        exit when needless.ids is null;

        perform mend.complete_many(needless.ids, needless.tokens, needless.results);
        claimed := array(select c from unnest(claimed) c where c.task_id not in (select unnest(needless.ids)));
        exit when cardinality(claimed) > 0 or clock_timestamp() >= ends_at;
    end loop;
    return claimed;
end;
$$;

-- Those of these claimed alerts that are not to be sent, each with the result to complete it with. That is `not sent`
-- if it is not worth sending. It is `folded`, which counts as delivered, if its reader has had a page of the same cause
-- in another org and the cause has not grown tenfold since. Only a worker of all orgs may compare orgs in that way.
create or replace function mend._needless_alerts(alert_ids bigint[]) returns table (task_id bigint, result jsonb)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
    unsent constant bigint[] := array(
        select t.task_id from mend._claimed_alerts(alert_ids, scopes) t where not mend._is_worth_sending(t, scopes));
    cause record;
    last mend._page;
    total bigint;
begin
    return query select u.id, '"not sent"'::jsonb from unnest(unsent) u (id);

    for cause in
        select (array_agg(l.p))[1] as page, array_agg((l.p).alert_id) as alert_ids, array_agg((l.p).trouble_id) as ids
        from (
            select p from mend._page p
            where '' = any (scopes) and p.alert_id = any (array(
                select t.task_id from mend._claimed_alerts(alert_ids, scopes) t except select unnest(unsent)))
            for update skip locked
        ) l
        where mend._is_shared(l.p)
        group by (l.p).page_key, (l.p).reader
        -- A trouble of no org may hold up every org, so the page of one org does not stand for it.
        having not bool_or((l.p).is_repeat or (l.p).org is null)
    loop
        last := mend._last_shared_page(cause.page);
        total := case when last.kind = 'incident' then mend._tasks_of_cause(cause.page) end;
        continue when last.page_id is null or total >= 10 * last.tasks;
        -- Whoever acknowledged that page must speak for all orgs, and have meant this episode.
        continue when last.kind = 'incident' and exists (
            select from mend._incident n
            where n.incident_id = coalesce(last.named_id, last.trouble_id) and n.acknowledged_at is not null
                and (not n.is_acknowledged_for_all or n.acknowledged_at < mend.now() - interval '4 hours'));

        update mend._page p set is_for_all_orgs = true, tasks = last.tasks, named_id = last.named_id
        where p.alert_id = any (cause.alert_ids);
        if last.kind = 'incident' then
            perform mend._share_acknowledgement(coalesce(last.named_id, last.trouble_id), cause.ids, total);
        end if;
        return query select u.id, '"folded"'::jsonb from unnest(cause.alert_ids) u (id);
    end loop;
end;
$$;

-- An acknowledgement of the incident that a page named counts for the incidents that are folded into that page.
create or replace function mend._share_acknowledgement(named bigint, ids bigint[], tasks bigint) returns void
language plpgsql as $$
begin
    update mend._incident i
    set folded_into = named, acknowledged_tasks = tasks,
        acknowledged_at = n.acknowledged_at, acknowledged_by = n.acknowledged_by, is_acknowledged_for_all = true
    from mend._incident n
    where n.incident_id = named and n.acknowledged_at is not null and i.incident_id = any (array(
        select s.incident_id from mend._incident s where s.incident_id = any (ids) for no key update skip locked));
    if found then
        perform mend._set_incident_alarm(ids);
    end if;
end;
$$;

-- For claimed alerts that are about to be sent: returns those that share a page with others of their `shared_key` and
-- reader, and how many of the caller's orgs have the cause. It records what each such page will say, which counts once
-- its alerts have been delivered.
create or replace function mend._share_pages(alert_ids bigint[])
returns table (task_id bigint, shared_key text, orgs bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
    ids constant bigint[] := array(select t.task_id from mend._claimed_alerts(alert_ids, scopes) t);
    cause record;
    total bigint;
begin
    for cause in
        select (array_agg(p order by a.id))[1] as page, array_agg(a.id) as alert_ids, a.is_all_clear, a.is_shared
        from mend._pages_of_alerts(ids) p
        cross join lateral (
            select case when p.all_clear is null then p.alert_id else p.all_clear_id end, p.all_clear is not null,
                mend._is_shared(p)
        ) a (id, is_all_clear, is_shared)
        group by p.page_key, p.reader, a.is_all_clear, a.is_shared, case when not a.is_shared then p.page_id end
    loop
        if not cause.is_all_clear then
            total := case when (cause.page).kind = 'incident' and cause.is_shared and '' = any (scopes)
                then mend._tasks_of_cause(cause.page) end;
            update mend._page p
            set is_for_all_orgs = cause.is_shared and '' = any (scopes),
                named_id = case when p.kind = 'incident' then (cause.page).trouble_id end,
                tasks = case when p.kind = 'incident' then coalesce(
                    total, (select count(*) from mend._incident_task m where m.incident_id = p.trouble_id)) end
            where p.page_id = any (array(
                select s.page_id from mend._page s where s.alert_id = any (cause.alert_ids) for update skip locked));
        end if;
        -- A cause that came back and ended again has two all-clears, which fold even within one org.
        continue when not (cause.is_shared or cause.is_all_clear);

        shared_key := concat((cause.page).page_key, case when not cause.is_shared then (cause.page).org end);
        orgs := case when not cause.is_all_clear then mend._orgs_of_cause(cause.page, scopes) end;
        return query select u.id, shared_key, orgs from unnest(cause.alert_ids) u (id);
    end loop;
end;
$$;

-- Those of these tasks that are leased alerts within `scopes`.
create or replace function mend._claimed_alerts(ids bigint[], scopes text[]) returns setof mend._task
language sql stable as $$
    select t.* from mend._task as t
    where t.task_id = any (ids) and (t.queue_id = 0 and t.token is not null) is true
        and mend._covers(scopes, t.org, t.site);
$$;

-- Whether a page may speak of other orgs. One for an org that has escalation targets of its own may not, since its
-- reader is that org's. An incident of no org has a page to itself too.
create or replace function mend._is_shared(p mend._page) returns boolean
language plpgsql stable as $$
begin
    return (p.org is not null or p.kind <> 'incident') and not (mend._escalation_for(p.queue_id, p.org, coalesce(
        p.site, (select i.site from mend._incident i where p.kind = 'incident' and i.incident_id = p.trouble_id)
    ))).is_orgs_own;
end;
$$;

-- How many orgs within `scopes` have the cause of a page. While a breaker is open for everyone, the circuits of its
-- orgs have no pages of their own, and count toward that one.
create or replace function mend._orgs_of_cause(p mend._page, scopes text[]) returns bigint
language plpgsql stable as $$
begin
    return (
        with troubles as materialized (
            select s.kind, s.trouble_id, s.org from mend._page s
            where s.page_key = p.page_key and mend._covers(scopes, s.org, s.site) and mend._page_need(s) <> 'over'
        )
        select count(distinct o.org) from (
            select t.org from troubles t
            union all
            select c.org from troubles t
            join mend._circuit whole on whole.circuit_id = any (array[t.trouble_id])
            join mend._circuit c on c.breaker_id = whole.breaker_id and c.step is not distinct from whole.step
            where t.kind = 'breaker_opened' and t.org is null and c.forced is null
        ) o);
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
    still_done text;
begin
    select * into i from mend._incident s where s.incident_id = id;
    -- The example task: of the incident's first few, one that is still stopped and not being retried as a canary.
    select * into t from mend._task s
    where s.task_id = any (array(
        select m.task_id from mend._incident_task m where m.incident_id = id order by m.task_id limit 20))
    order by s.stop_reason is null, s.task_id limit 1;
    select
        sum((select count(*) from mend._incident_task m where m.incident_id = s.incident_id))::bigint as tasks,
        count(s.org) as orgs, min(s.org) as org, array_agg(s.incident_id) as incidents,
        min(least(s.opened_at, (select min(f.failed_at) from mend._failure f where f.task_id = s.task_id))) as since
    into whole
    from mend._same_cause(id) s
    where s.incident_id = id or all_orgs and (i.target <> 'owner' or s.owner is not distinct from i.owner);
    escalation := mend._escalation_for(i.queue_id, i.org, i.site);

    select count(distinct d.task_id) as tasks, min(d.task_id) as task_id into doubts from mend._doubts_in(id) d;
    still_done := mend._steps_to_undo_in_words(array(
        select m.task_id from mend._incident_task m where m.incident_id = any (whole.incidents)));

    return concat_ws(e'\n',
        concat(
            mend._pluralize(whole.tasks, 'task', 'tasks'),
            case when whole.orgs > 1 then format(' in %s orgs', whole.orgs) else ' in org ' || whole.org end,
            ', failing since ', to_char(whole.since at time zone 'UTC', 'YYYY-MM-DD HH24:MI'), ' UTC.'),
        case when num_nonnulls(t.title, t.owner) > 0 then concat(
            case when whole.tasks > 1 then 'For example: ' else 'Task: ' end,
            mend._repeatable(coalesce(t.title, t.key, t.task_id::text), 200),
            ' (owner: ' || mend._repeatable(t.owner, 200) || ')')
        end,
        mend._doubts_in_words(doubts.task_id) || case when doubts.tasks > 1
            then format(' So are steps of %s.', mend._pluralize(doubts.tasks - 1, 'more task', 'more tasks'))
            else '' end,
        'Still done: ' || still_done || '. To undo that, cancel; resolve leaves it done.',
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
                when t.stop_reason in ('in_doubt', 'row_left') then 'nothing, until someone checks it and resolves'
                when t.stop_reason in ('observed', 'row_deleted')
                    then 'nothing, until someone runs the job again in the job system, or resolves'
                else coalesce(mend._next_auto_redrive(i), 'no more tries until someone redrives')
            end, '.',
            ' Unless acknowledged, it goes to '
                -- A target that is a service's URL has a token in it.
                || mend._target_in_words(escalation.targets[mend._next_target_position(i, escalation.targets)])
                || ' in '
                || mend._in_words(greatest(i.escalated_at + escalation.after - now, '0')) || '.'),
        mend._link_or('incidents/' || id, 'pg-mend incident ' || id));
end;
$$;
