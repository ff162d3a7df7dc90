-- Compares what needs a person with what has been delivered, and raises the alerts that are missing. `_page_need` says
-- what the present state asks of a row of mend._page (5_engine/pages.sql). `_review_page` acts on that, `health`
-- reports on it, and `claim_alerts` sends nothing against it. A poll reviews only the pages that are due or whose alert
-- has just closed, so it does not read the pages that are at rest.

-- What a page's trouble asks for now. `over`: the trouble has ended. `muted`: it is acknowledged, or the escalation
-- policy does not name this reader. `retrying`: all its tasks are being tried again. `person`: the reader must know.
create or replace function mend._page_need(p mend._page) returns text
language plpgsql stable as $$
declare
    i mend._incident;
    targets text[];
begin
    if p.kind = 'incident' then
        select * into i from mend._incident s where s.incident_id = p.trouble_id;
    end if;
    if p.all_clear is not null or not (case p.kind
        when 'incident' then i.incident_id is not null and i.closed_at is null
        when 'breaker_opened' then exists (select from mend._circuit c where c.circuit_id = p.trouble_id)
        else exists (select from mend._stall s where s.stall_id = p.trouble_id)
    end) then
        return 'over';
    end if;

    targets := (mend._escalation_for(p.queue_id, p.org, coalesce(i.site, p.site))).targets;
    return case
        when targets = '{}' then 'muted'
        when p.kind <> 'incident' then 'person'
        when i.acknowledged_at is not null or p.reader[1] <> all (targets) then 'muted'
        -- The page of an earlier level stays owed, but does not come back once it has been muted.
        when p.reader[1] is distinct from i.target and p.owed_since is null then 'muted'
        when not mend._is_waiting_for_a_person(i.incident_id) then 'retrying'
        else 'person'
    end;
end;
$$;

-- Whether an alert still says something that is true, and that its reader needs. An all-clear is for a reader who was
-- paged, once the cause is over everywhere within `scopes`.
create or replace function mend._is_worth_sending(t mend._task, scopes text[]) returns boolean
language plpgsql stable as $$
declare
    p mend._page;
begin
    select * into p from mend._pages_of_alerts(array[t.task_id]);
    return case
        when t.task_id = p.alert_id then mend._page_need(p) = 'person'
        when t.task_id = p.all_clear_id then mend._was_paged(p)
            and (mend._escalation_for(p.queue_id, p.org, p.site)).targets <> '{}' and not mend._is_cause_open(p, scopes)
        -- A later alert has taken its place.
        when t.payload ? 'page_key' then false
        when mend._incident_of_alert(t.payload) is not null then exists (
            select from mend._incident i
            where i.incident_id = mend._incident_of_alert(t.payload) and mend._sees_incident(scopes, i)
                and coalesce(i.closed_at, i.acknowledged_at) is null)
        when t.payload ->> 'kind' = 'deadline_warning' and t.payload ->> 'task_id' similar to '[0-9]{1,18}'
            then exists (
                select from mend._task s
                where s.task_id = (t.payload ->> 'task_id')::bigint and s.deadline_at is not null
                    and mend._covers(scopes, s.org, s.site))
        else true
    end;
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

-- The poller's maintenance job. It runs before pruning, which deletes the proof that an alert was delivered. An alert
-- whose closing commits too late to be seen here is found when its page is due.
create or replace function mend._review_due_pages(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    since constant timestamptz := coalesce(
        (select p.alerts_read_at from mend._poller p where p.login = session_user and p.job = 'poll'), '-infinity');
    closed constant bigint[] := array(
        select t.task_id from mend._task t
        where t.queue_id = 0 and t.closed_at between since and 'infinity' and mend._covers(scopes, t.org, t.site));
begin
    if closed <> '{}' then
        perform mend._recheck_pages(array(select p.page_id from mend._pages_of_alerts(closed) p));
        update mend._poller p set alerts_read_at = now
        where (p.login, p.job) = (
            select s.login, s.job from mend._poller s
            where s.login = session_user and s.job = 'poll' for update skip locked);
    end if;
    return mend._review_pages(scopes, max_rows, only_queue);
end;
$$;

-- Reviews pages for mend.claim_alerts, which must find everything that is owed even if no poller runs.
create or replace function mend._review_undelivered_pages() returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
begin
    perform mend._recheck_pages(array(
        select p.page_id
        from (
            select s.page_id, s.org, s.site, s.alert_id from mend._page s where s.alert_id is not null
            union all
            select s.page_id, s.org, s.site, s.all_clear_id from mend._page s where s.all_clear_id is not null
        ) p
        where mend._covers(scopes, p.org, p.site)
            and (select t.closed_at is null from mend._task t where t.task_id = p.alert_id) is not true));
    perform mend._review_pages(scopes, mend._items_before(mend._stop_at(time_limit => null), '5 ms'), null);
end;
$$;

-- Reviews up to `max_rows` pages that are due, and returns how many.
create or replace function mend._review_pages(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    p mend._page;
    reviewed bigint[] := array[]::bigint[];
    ended text[];
begin
    -- The end of one trouble can make other pages of its cause due. The second pass takes those up.
    for pass in 1 .. 2 loop
        ended := array[]::text[];
        for p in
            select * from mend._page s
            where s.check_at <= now and mend._covers(scopes, s.org, s.site) and coalesce(s.queue_id = only_queue, true)
            order by s.check_at
            limit max_rows - cardinality(reviewed)
            for update skip locked
        loop
            reviewed := reviewed || p.page_id;
            if mend._review_page(p) = 'over' then
                ended := ended || p.page_key;
            end if;
        end loop;
        exit when ended = '{}' or pass = 2;
        perform mend._recheck_pages(array(
            select s.page_id from mend._page s
            where s.page_key = any (ended) and (s.is_held or mend._names_a_closed_incident(s))));
    end loop;

    if reviewed <> '{}' then
        perform mend._repeat_outdated_pages(reviewed);
    end if;
    return cardinality(reviewed);
end;
$$;

-- Brings a locked page up to date: notes what became of its alerts, raises one if the page or its all-clear is owed and
-- none is on its way, and deletes the row once nothing more can be owed. Returns its mend._page_need.
create or replace function mend._review_page(p mend._page) returns text
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    need constant text := mend._page_need(p);
    alert mend._task := mend._settle_alert(p.alert_id, is_wanted => need = 'person');
    clearing mend._task := mend._settle_alert(p.all_clear_id, is_wanted => true);
begin
    p.was_paged := mend._was_paged(p);
    if mend._is_delivered(p.alert_id) then
        p.delivered_at := alert.closed_at;
        p.owed_since := null;
        -- An alert that was claimed as a plain task gave no count, so it stands for the tasks that had failed by then.
        if p.kind = 'incident' and p.tasks is null then
            select count(*) into p.tasks from mend._tasks_in(p.trouble_id) t
            where (select f.failed_at from mend._failure f where f.task_id = t.task_id and f.seq = t.failures)
                <= alert.closed_at;
        end if;
    end if;
    if alert.closed_at is not null then
        alert := null;
    end if;

    if need = 'person' and p.delivered_at is null then
        p.owed_since := coalesce(p.owed_since, now);
        if alert.task_id is null then
            alert := mend._insert_alert(mend._with_its_age(p.payload, now - p.raised_at));
        end if;
    elsif need = 'muted' then
        p.owed_since := null;
    elsif need = 'over' then
        p.all_clear := coalesce(p.all_clear, mend._all_clear_of(p));
        p.is_held := p.is_held or clearing.state is not distinct from 'succeeded';
        if clearing.closed_at is not null then
            clearing := null;
        end if;

        if mend._is_delivered(p.all_clear_id) or clearing.task_id is null and (
            p.kind = 'pause_reminder' or not p.was_paged and alert.task_id is null or p.is_held and exists (
                -- One held all-clear is enough for a reader.
                select from mend._page s
                where s.page_key = p.page_key and s.reader = p.reader and s.is_held and s.was_paged
                    and s.page_id <> p.page_id and s.all_clear_id is null)
        ) then
            delete from mend._page s where s.page_id = p.page_id;
            return need;
        elsif p.was_paged and clearing.task_id is null and not (p.is_held and mend._is_cause_open(p, array['']))
            and (mend._escalation_for(p.queue_id, p.org, p.site)).targets <> '{}'
        then
            clearing := mend._insert_alert(p.all_clear);
            p.is_held := false;
        end if;
    end if;

    update mend._page s
    set (alert_id, owed_since, delivered_at, was_paged, tasks, all_clear, all_clear_id, is_held) = (
            alert.task_id, p.owed_since, p.delivered_at, p.was_paged, p.tasks, p.all_clear, clearing.task_id,
            p.is_held),
        -- Nothing announces that a redrive was cancelled, or that a breaker or a queue was dropped, so time must.
        check_at = greatest(now + interval '1 second', least(
            mend._given_up_at(alert), mend._given_up_at(clearing), now + case
                when need = 'retrying' and p.delivered_at is null then interval '1 minute'
                when p.kind <> 'incident' or mend._names_a_closed_incident(p) then interval '5 minutes'
                else interval '72 hours'
            end))
    where s.page_id = p.page_id;
    return need;
end;
$$;

-- Returns an alert, or null if it has been pruned. One that is dead is cancelled first, if its hour is up or it is no
-- longer wanted, so that a page never has more than one open alert.
create or replace function mend._settle_alert(id bigint, is_wanted boolean) returns mend._task
language plpgsql as $$
declare
    t mend._task;
begin
    select * into t from mend._task s where s.task_id = id;
    if t.state = 'dead' and (not is_wanted or mend._given_up_at(t) <= mend.now()) then
        perform from mend._task s where s.task_id = id and s.state = 'dead' for update skip locked;
        if found then
            perform mend._close(array[id], 'cancelled', 'It could not be delivered.');
            select * into t from mend._task s where s.task_id = id;
        end if;
    end if;
    return t;
end;
$$;

-- When an open alert is to be replaced if nothing delivers it. A dead one is left for an hour, or a notifier that
-- refuses every alert for good would be given a new one in each round.
create or replace function mend._given_up_at(t mend._task) returns timestamptz
language plpgsql as $$
begin
    return case
        when t.state = 'dead' then (mend._last_failure(t)).failed_at + interval '1 hour'
        when t.stale_at > mend.now() then t.stale_at
        when t.task_id is not null then mend.now() + interval '1 hour'
    end;
end;
$$;

-- Owes a new page where one of these, for an incident, has been delivered and no longer describes its cause. Either
-- the cause has ten times the tasks that its last page counted, or the incident that the page named has closed.
-- The second is no news while the cause is healing, since its incidents then close one after another.
create or replace function mend._repeat_outdated_pages(ids bigint[]) returns void
language plpgsql as $$
declare
    page record;
    i mend._incident;
begin
    for page in
        with delivered as materialized (
            select p, mend._names_a_closed_incident(p) as is_orphan from mend._page p
            where p.page_id = any (ids) and p.kind = 'incident' and p.delivered_at is not null
                and mend._page_need(p) = 'person'
                -- After a queue's owner has changed, the new owner's page is the one that counts.
                and not exists (
                    select from mend._page s
                    where s.trouble_id = p.trouble_id and s.kind = p.kind and s.all_clear is null
                        and s.reader[1] = p.reader[1] and s.raised_at > p.raised_at offset 0)
        ),
        -- A cause is counted once, however many of its orgs are in the batch.
        causes as materialized (
            select distinct on (
                (d.p).page_key, (d.p).reader, case when not (d.p).is_for_all_orgs then (d.p).page_id end
            ) d.p
            from delivered d
            where not d.is_orphan
        )
        select (d.p).trouble_id, 'is still open' as news from delivered d
        where d.is_orphan and not (
            select coalesce(r.state = 'releasing' and r.has_passed, false)
            from mend._incident s, mend._last_redrive_of_cause(s, null) r where s.incident_id = (d.p).trouble_id)
        union all
        select (c.p).trouble_id, 'has grown tenfold since its last page' from causes c
        where case
            when not (c.p).is_for_all_orgs then exists (
                select from mend._incident_task m where m.incident_id = (c.p).trouble_id
                offset 10 * greatest((c.p).tasks, 1) - 1)
            when not exists (
                select from mend._page s
                where s.page_key = (c.p).page_key and s.delivered_at is null and s.reader = (c.p).reader
                    and s.is_repeat and mend._page_need(s) = 'person'
            ) then mend._tasks_of_cause(c.p) >= 10 * greatest((mend._last_shared_page(c.p)).tasks, 1)
        end
    loop
        select * into i from mend._incident s where s.incident_id = page.trouble_id;
        perform mend._alert_of_incident(i, page.news);
    end loop;
end;
$$;

create or replace function mend._names_a_closed_incident(p mend._page) returns boolean
language plpgsql stable as $$
begin
    return p.named_id is not null and p.all_clear is null
        and (select i.closed_at is null from mend._incident i where i.incident_id = p.named_id) is not true;
end;
$$;

-- The latest page for all orgs that the reader of `p` has had of its cause, among the troubles that are not over.
create or replace function mend._last_shared_page(p mend._page) returns mend._page
language plpgsql stable as $$
begin
    return (
        select s.page from (
            select x as page from mend._page x
            where x.page_key = p.page_key and x.delivered_at is not null and x.reader = p.reader and x.is_for_all_orgs
            order by x.delivered_at desc, x.tasks desc offset 0
        ) s
        where mend._page_need(s.page) <> 'over' and not mend._names_a_closed_incident(s.page)
        limit 1);
end;
$$;

-- How many tasks a page for all orgs would count for the incident of `p`.
create or replace function mend._tasks_of_cause(p mend._page) returns bigint
language plpgsql stable as $$
begin
    return (
        select sum((select count(*) from mend._incident_task m where m.incident_id = s.incident_id))::bigint
        from mend._same_cause(p.trouble_id) s
        where p.reader[1] <> 'owner'
            or s.owner is not distinct from (select i.owner from mend._incident i where i.incident_id = p.trouble_id));
end;
$$;

-- Whether a trouble within `scopes` still has the key of `p`. An all-clear would close its page too.
create or replace function mend._is_cause_open(p mend._page, scopes text[]) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from mend._page s
        where s.page_key = p.page_key and s.all_clear is null and mend._covers(scopes, s.org, s.site)
            and mend._page_need(s) <> 'over');
end;
$$;

-- The all-clear of an incident, or of a breaker or stall that was dropped without one.
create or replace function mend._all_clear_of(p mend._page) returns jsonb
language plpgsql stable as $$
begin
    return p.payload - '{in_doubt,since,task_id}'::text[] || jsonb_build_object(
        'page_key', p.page_key,
        'kind', case p.kind
            when 'incident' then 'incident_closed' when 'breaker_opened' then 'breaker_closed' else 'stall_cleared' end,
        'summary', concat(p.payload ->> 'queue', ': ', case p.kind
            when 'incident' then format('Incident %s is closed', p.trouble_id)
            when 'breaker_opened' then format('Breaker %s holds work no longer', p.payload ->> 'breaker')
            else format('The stall (%s) is over', p.payload ->> 'cause')
        end, ': ' || mend._headline(p.payload ->> 'message', p.payload ->> 'error_type')));
end;
$$;

-- An alert that is raised again keeps its words, so it says how old they are.
create or replace function mend._with_its_age(payload jsonb, age interval) returns jsonb
language sql as $$
    select payload || jsonb_build_object('summary', concat(
        payload ->> 'summary', case when age >= interval '1 hour' then ' (as of ' || mend._in_words(age) || ' ago)' end
    ));
$$;
