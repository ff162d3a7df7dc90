create or replace function mend.claim_alerts(
    max_alerts integer default 1000, digest_above integer default 5, worker text default null
)
returns table (task_ids bigint[], tokens bigint[], target text, owner text, org text, kind text, title text, body text)
language plpgsql as $$
declare
    claimed mend.claimed[];
begin
    perform mend._require(coalesce(digest_above >= 1, false), 'digest_above', digest_above, 'at least 1');
    claimed := mend._claim_news(max_alerts, worker);

    return query
    with alerts as (
        select
            c.task_id, c.token, c.org, c.payload, mend._reader_of_alert(c.payload) as reader, i.incident_id,
            -- What the alerts of one cause have in common, unless they are for an org's own readers.
            case when i.org is not null and not (mend._ladder_for(i.queue_id, i.org, i.site)).is_orgs_own
                then array[i.queue_id::text, i.fingerprint, i.step] end as cause
        from unnest(claimed) c
        left join mend._incident i on i.incident_id = any (array[mend._incident_of_alert(c.payload)])
    ),
    pages as (
        select
            jsonb_agg(jsonb_build_array(a.task_id, a.token) order by a.task_id) as leases, a.reader,
            min(a.task_id) as first_id, (array_agg(a.payload order by a.task_id))[1] as payload,
            (array_agg(a.incident_id order by a.task_id))[1] as incident_id, a.cause is not null as all_orgs,
            case when a.cause is null or (select count(*) from mend._same_cause(min(a.incident_id))) = 1
                then min(a.org) end as org
        from alerts a
        group by a.reader, a.cause, case when a.cause is null then a.task_id end
    ),
    addressed as (
        select
            p.*, tone, count(*) over readers > digest_above as is_flood,
            row_number() over (readers order by p.first_id) as n
        from pages p
        -- Good news and reminders are kept out of a digest, which wakes people.
        cross join lateral (
            select case when p.payload ->> 'kind' in ('breaker_closed', 'stall_cleared', 'pause_reminder')
                then p.payload ->> 'kind' else 'digest' end
        ) t (tone)
        window readers as (partition by p.org, p.reader, tone)
    ),
    messages as (
        select
            jsonb_path_query_array(jsonb_agg(a.leases order by a.n), '$[*][*]') as leases, a.reader, a.org, a.is_flood,
            case when count(distinct a.payload ->> 'owner') = 1 then min(a.payload ->> 'owner') end as owner,
            case when a.is_flood then a.tone else min(a.payload ->> 'kind') end as kind,
            count(*) as pages, min(a.first_id) as first_id, min(a.payload ->> 'queue') as queue,
            min(a.incident_id) as incident_id, bool_or(a.all_orgs) as all_orgs, min(a.payload ->> 'task_id') as task_id,
            string_agg(coalesce(a.payload ->> 'summary', ''), e'\n' order by a.n) filter (where a.n <= 20) as summary
        from addressed a
        group by a.org, a.reader, a.tone, a.is_flood, case when not a.is_flood then a.first_id end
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
            when m.kind in ('breaker_closed', 'stall_cleared') then null
            when m.is_flood then 'pg-mend status'
            when m.incident_id is not null then mend._page(m.incident_id, m.all_orgs)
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
