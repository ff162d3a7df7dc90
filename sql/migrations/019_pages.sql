-- Keeps what each reader is owed, and what has been delivered, apart from the alerts that carry it.

create table mend._page (
    page_id bigint generated always as identity primary key,
    kind text not null,
    trouble_id bigint not null,
    queue_id bigint,
    org text,
    site text,
    page_key text not null,
    reader text[] not null,
    payload jsonb not null,
    raised_at timestamptz not null,
    is_repeat boolean not null default false,
    alert_id bigint,
    owed_since timestamptz,
    delivered_at timestamptz,
    was_paged boolean not null default false,
    is_for_all_orgs boolean not null default false,
    tasks bigint,
    named_id bigint,
    all_clear jsonb,
    all_clear_id bigint,
    is_held boolean not null default false,
    check_at timestamptz not null
);

create unique index _page_one_per_reader on mend._page (trouble_id, kind, reader) where all_clear is null;
create index _page_of_cause on mend._page (page_key, delivered_at);
create index _page_of_alert on mend._page (alert_id) where alert_id is not null;
create index _page_of_all_clear on mend._page (all_clear_id) where all_clear_id is not null;
create index _page_of_queue on mend._page (queue_id, org);
create index _page_due on mend._page (check_at);

alter table mend._poller add column alerts_read_at timestamptz;

-- Each open trouble gets the page of its latest alert. If that alert has been pruned, nothing shows that it reached
-- anyone, so the page is owed, unless the incident was part of a page for all orgs. What a delivered page counted is
-- not known either, so growth is measured from now.
with every_alert as (
    select
        t.task_id, t.state, t.payload, t.created_at, t.closed_at,
        case t.payload ->> 'kind'
            when 'incident' then jsonb_build_array(t.payload -> 'incident_id', t.payload -> 'target')
            when 'breaker_opened' then jsonb_build_array(t.payload -> 'breaker', t.org, t.site, t.payload -> 'step')
            else jsonb_build_array(t.payload -> 'queue', t.org, t.payload -> 'cause')
        end as subject
    from mend._task as t
    where t.queue_id = 0 and t.payload ->> 'kind' in ('incident', 'breaker_opened', 'stalled', 'pause_reminder')
),

alerts as (
    select distinct on (e.subject) e.* from every_alert as e order by e.subject asc, e.task_id desc
),

troubles as (
    select
        'incident' as kind, i.incident_id as trouble_id, i.queue_id, i.org, null as site, i.owner, i.target,
        i.escalated_at as since, jsonb_build_array(i.incident_id, i.target) as subject,
        jsonb_build_array(i.queue_id, i.fingerprint, i.step) as cause,
        format('Incident %s is open', i.incident_id) as summary,
        jsonb_build_object('incident_id', i.incident_id, 'level', i.level, 'regression', i.regression)
        || jsonb_build_object('message', f.message, 'error_type', f.error_type) as detail,
        i.folded_into as named_id, i.page_ids is not null or i.folded_into is not null as was_shared,
        (select count(*) from mend._incident_task as m where m.incident_id = i.incident_id) as tasks
    from mend._incident as i
    left join mend._failure as f on i.task_id = f.task_id and i.failure_seq = f.seq
    where i.closed_at is null and i.target is not null and i.queue_id <> 0
    union all
    select
        'breaker_opened', c.circuit_id,
        (
            select min(g.queue_id) from mend._breaker_binding as g
            where g.breaker_id = b.breaker_id and coalesce(g.org = c.org, true)
        ),
        c.org, coalesce(c.site, b.site), null, 'owner', c.opened_at,
        jsonb_build_array(b.name, c.org, coalesce(c.site, b.site), c.step),
        jsonb_build_array(b.breaker_id, c.step, null),
        format('Breaker %s is open, and work behind it waits', b.name || coalesce(' for ' || c.step, '')),
        jsonb_strip_nulls(jsonb_build_object('breaker', b.name, 'step', c.step)), null, false, null
    from mend._circuit as c
    inner join mend._breaker as b on c.breaker_id = b.breaker_id
    where c.is_announced
    union all
    select
        case when s.cause = 'pause' then 'pause_reminder' else 'stalled' end, s.stall_id, s.queue_id, s.org, q.site,
        null, 'owner', s.noticed_at, jsonb_build_array(q.name, s.org, s.cause), jsonb_build_array(s.queue_id, s.cause),
        format('Work is not moving (%s)', s.cause), jsonb_build_object('cause', s.cause), null, false, null
    from mend._stall as s
    inner join mend._queue as q on s.queue_id = q.queue_id
),

with_own_targets as (
    select distinct e.queue_id, e.org from mend._escalation as e where e.targets is not null
),

pages as (
    select
        t.*, a.task_id, a.closed_at, coalesce(a.payload ->> 'owner', t.owner, q.owner) as reading_owner,
        coalesce(a.created_at, t.since) as raised_at,
        coalesce(a.state = 'succeeded', t.was_shared) as is_delivered,
        -- As in mend._page_key.
        left(encode(sha256(convert_to(
            jsonb_build_array(current_database(), t.kind, t.cause, w.org)::text, 'UTF8'
        )), 'hex'), 32) as page_key,
        coalesce(a.payload, t.detail || jsonb_build_object(
            'kind', t.kind, 'queue', q.name, 'org', t.org, 'site', t.site, 'owner', coalesce(t.owner, q.owner),
            'target', t.target, 'summary', format('%s: %s', q.name, t.summary)
            || coalesce(': ' || left(split_part(t.detail ->> 'message', e'\n', 1), 200), '')
        )) as payload
    from troubles as t
    left join mend._queue as q on t.queue_id = q.queue_id
    left join with_own_targets as w on t.queue_id = w.queue_id and t.org = w.org
    left join alerts as a on t.subject = a.subject and t.since <= a.created_at
)

insert into mend._page (
    kind, trouble_id, queue_id, org, site, page_key, reader, payload, raised_at, alert_id, owed_since, delivered_at,
    was_paged, is_for_all_orgs, tasks, named_id, check_at
)
select
    p.kind, p.trouble_id, p.queue_id, p.org, p.site, p.page_key,
    case when p.target = 'owner' then array['owner', p.reading_owner] else array[p.target] end,
    p.payload, p.raised_at,
    case when not p.is_delivered then p.task_id end,
    case when not p.is_delivered then p.raised_at end,
    case when p.is_delivered then coalesce(p.closed_at, p.since) end,
    p.is_delivered, p.was_shared,
    case when p.was_shared then sum(p.tasks) over (partition by p.page_key) else p.tasks end,
    p.named_id, p.raised_at as check_at
from pages as p;

alter table mend._incident drop column page_ids, drop column paged_tasks;
alter table mend._incident add column is_acknowledged_for_all boolean not null default true;
