-- Records that a reader is owed a page about a trouble, which is an incident, an open circuit or a stall. The record is
-- a row of mend._page, and outlives the alerts that carry the page, any of which may expire or be refused. Like
-- Alertmanager's notification log, it says what has been delivered, and 7_operate/owed_pages.sql compares that with
-- the present state.

-- Raises the alert `payload` about the trouble `id`, and records the page as owed. Troubles of one kind and `cause` are
-- one page, whatever their org. An alert that `is_repeat` is sent even if its reader has had a page of that cause.
-- Under an empty escalation policy the page is recorded with no alert, for when the queue is given targets.
-- `policy_site` is for an incident, which spans the sites of its org but follows the policy of one.
create or replace function mend._owe_page(
    q mend._queue, id bigint, cause jsonb, payload jsonb, alert_key text default null, is_repeat boolean default false,
    policy_site text default null
) returns void
language plpgsql as $$
#variable_conflict use_column
declare
    now constant timestamptz := mend.now();
    for_org constant text := payload ->> 'org';
    for_site constant text := payload ->> 'site';
    escalation constant record := mend._escalation_for(q.queue_id, for_org, coalesce(policy_site, for_site));
    its_key constant text := mend._page_key(
        payload ->> 'kind', cause, case when escalation.is_orgs_own then for_org end);
    keyed constant jsonb := payload || jsonb_build_object('page_key', its_key);
    alert mend._task;
begin
    -- A dead alert stays with its page until mend._review_page replaces it.
    select t.* into alert from mend._task t
    where t.state = 'dead' and t.task_id = (
        select p.alert_id from mend._page p
        where p.trouble_id = id and p.kind = keyed ->> 'kind' and p.reader = mend._reader_of_alert(keyed)
            and p.all_clear is null);
    if not found and escalation.targets <> '{}' then
        alert := mend._insert_alert(keyed, alert_key);
    end if;

    insert into mend._page as p (
        kind, trouble_id, queue_id, org, site, page_key, reader, payload, raised_at, is_repeat, alert_id, owed_since,
        check_at)
    values (
        keyed ->> 'kind', id, q.queue_id, for_org, for_site, its_key, mend._reader_of_alert(keyed), keyed, now,
        _owe_page.is_repeat, alert.task_id, alert.created_at, coalesce(alert.stale_at, now))
    on conflict (trouble_id, kind, reader) where all_clear is null do update
    set (page_key, payload, raised_at, is_repeat, alert_id, check_at) = (
            excluded.page_key, excluded.payload, now, excluded.is_repeat, excluded.alert_id, now),
        owed_since = case when mend._is_delivered(p.alert_id) then now else coalesce(p.owed_since, now) end,
        was_paged = mend._was_paged(p),
        delivered_at = null, is_for_all_orgs = false, tasks = null, named_id = null;
end;
$$;

-- Raises the all-clear `payload` for the trouble `id`, whose page was of `page_kind`, under that page's key.
-- mend.claim_alerts sends it only if the page was delivered.
create or replace function mend._end_page(q mend._queue, page_kind text, id bigint, payload jsonb) returns void
language plpgsql as $$
declare
    p mend._page;
begin
    for p in select * from mend._page s where s.trouble_id = id and s.kind = page_kind and s.all_clear is null loop
        p.all_clear := payload || jsonb_build_object('page_key', p.page_key);
        if (mend._escalation_for(q.queue_id, p.org, p.site)).targets <> '{}' then
            p.all_clear_id := (mend._insert_alert(p.all_clear)).task_id;
        end if;
        update mend._page s
        set all_clear = p.all_clear, all_clear_id = p.all_clear_id, check_at = mend.now()
        where s.page_id = p.page_id;
    end loop;
end;
$$;

-- Has the pages of an incident compared with its state at the next poll or claim of alerts. It skips a page that is
-- being compared just now, and returns whether it skipped none.
create or replace function mend._recheck_pages_of(incident bigint) returns boolean
language plpgsql as $$
declare
    ids constant bigint[] := array(
        select p.page_id from mend._page p
        where p.trouble_id = incident and p.kind = 'incident' and p.all_clear is null);
begin
    return mend._recheck_pages(ids) = cardinality(ids);
end;
$$;

-- The same for any pages. Returns how many it did not have to skip.
create or replace function mend._recheck_pages(ids bigint[]) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    locked constant bigint[] := array(
        select p.page_id from mend._page p where p.page_id = any (ids) for update skip locked);
begin
    update mend._page p set check_at = now where p.page_id = any (locked) and (p.check_at > now) is true;
    return cardinality(locked);
end;
$$;

-- The pages whose alert or all-clear is one of these tasks.
create or replace function mend._pages_of_alerts(ids bigint[]) returns setof mend._page
language sql stable as $$
    select p.* from mend._page as p where p.alert_id = any (ids)
    union
    select p.* from mend._page as p where p.all_clear_id = any (ids);
$$;

-- Whether an alert has reached its reader. mend.claim_alerts also completes the alerts that it does not send, and
-- gives those the result `not sent`.
create or replace function mend._is_delivered(alert bigint) returns boolean
language plpgsql stable as $$
begin
    return coalesce((
        select t.state = 'succeeded' and t.result is distinct from '"not sent"' from mend._task t
        where t.task_id = alert), false);
end;
$$;

-- Whether a page has been seen anywhere, so that its end calls for an all-clear. A notifier fails an alert with the
-- code `partly_delivered` if only some of its services took it. One that crashed may have sent it.
create or replace function mend._was_paged(p mend._page) returns boolean
language plpgsql stable as $$
begin
    return p.was_paged or mend._is_delivered(p.alert_id)
        or exists (
            select from mend._failure f
            where f.task_id = p.alert_id and (f.code = 'partly_delivered' or mend._is_lost_lease(f.message)));
end;
$$;

-- Whether a failure is the one that mend._expire records for a lease that has run out.
create or replace function mend._is_lost_lease(message text) returns boolean
language sql immutable as $$
    select message is not distinct from 'lease expired: the worker stopped without reporting';
$$;

-- The identity of a page. It is a digest, so it shows a paging service or a tenant nothing of the cause. The database's
-- name keeps apart the pages of two databases that share a paging service.
create or replace function mend._page_key(kind text, cause jsonb, own_org text) returns text
language sql stable as $$
    select left(
        encode(sha256(convert_to(jsonb_build_array(current_database(), kind, cause, own_org)::text, 'UTF8')), 'hex'), 32
    );
$$;

-- Who is to read an alert: its target, and for the target `owner` which owner. Equal values mean the same people.
create or replace function mend._reader_of_alert(payload jsonb) returns text[]
language sql immutable as $$
    select case
        when coalesce(payload ->> 'target', 'owner') = 'owner' then array['owner', payload ->> 'owner']
        else array[payload ->> 'target']
    end;
$$;
