-- Raises the alerts of stalls. `_notice_stalls` compares a queue's present stalls (stalls.sql) with the table `_stall`,
-- which holds those already alerted on, so each raises one alert when it begins and one when it ends. `poll` enters at
-- `_seek_stalls`, and `check_poller` covers the stall that a poll cannot report, its own absence.

create or replace function mend.check_poller() returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
begin
    if '' = any (scopes) then
        perform mend._notice_stalls(mend._alerts_queue(), null);
    end if;
    return (mend._last_poll(scopes)).is_running;
end;
$$;

comment on function mend.check_poller is
'Whether `poll` has run in the last five minutes. A dead poller cannot report itself, so call this from whatever '
'delivers the alerts: for a worker of all orgs it raises one `stalled` alert for each absence. Role: worker.';

-- The poller's maintenance job: checks the queues that lie wholly within its scopes for stalls, and reports how many
-- began or ended. A queue is checked about once a minute, and at every poll while it has a stall. A batch is
-- `max_rows` queues or stalls, and the next goes on from `stalls_sought_from`.
create or replace function mend._seek_stalls(scopes text[], max_rows integer, only_queue bigint)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    poller mend._poller;
    is_due boolean := true;
    q mend._queue;
    checked integer := 0;
    total integer := 0;
    next_queue bigint;
begin
    if only_queue is null then
        select * into poller from mend._poller p where p.login = session_user and p.job = 'poll' for update skip locked;
        is_due := found and (poller.stalls_sought_from is not null
            or coalesce(poller.stalls_sought_at not between now - interval '50 seconds' and now, true));
        perform mend._prune_no_progress(scopes) where is_due and poller.stalls_sought_from is null;
    end if;

    for q in
        select * from mend._queue s
        where coalesce(s.queue_id = only_queue, true) and mend._covers(scopes, s.org, s.site)
            and s.queue_id >= coalesce(poller.stalls_sought_from, 0)
            and (is_due or s.queue_id in (select k.queue_id from mend._stall k))
        order by s.queue_id
    loop
        if checked < max_rows then
            total := total + mend._notice_stalls(q, max_rows - total);
        end if;
        checked := checked + 1;
        next_queue := case when checked > max_rows or total >= max_rows then q.queue_id end;
        exit when next_queue is not null;
    end loop;

    update mend._poller p
    set stalls_sought_from = next_queue, stalls_sought_at = case when is_due then now else p.stalls_sought_at end
    where (p.login, p.job) = (poller.login, poller.job) and (is_due or next_queue is not null);
    return query
    select 'stalls_noticed', total::bigint
    union all
    select 'more', 0 where next_queue is not null and poller.login is not null;
end;
$$;

-- Raises an alert for each of a queue's stalls that is new, and another for each that is over, up to `max_rows` in all.
-- Returns how many.
create or replace function mend._notice_stalls(q mend._queue, max_rows integer) returns integer
language plpgsql as $$
declare
    stalls constant mend._stall_report[] := array(select s from mend._stalls(q, array['']) s);
    s mend._stall_report;
    known mend._stall;
    total integer := 0;
begin
    -- NOT IN is hashed, and there can be a stall for each org.
    for s in
        select * from unnest(stalls) u
        where (coalesce(u.org, ''), u.cause) not in (
            select coalesce(k.org, ''), k.cause from mend._stall k where k.queue_id = q.queue_id)
        limit max_rows
    loop
        insert into mend._stall (queue_id, org, cause, noticed_at) values (q.queue_id, s.org, s.cause, mend.now())
        on conflict do nothing
        returning * into known;
        continue when not found;
        perform mend._page_stall(q, known.stall_id, s, is_repeat => false);
        total := total + 1;
    end loop;

    -- A later run that failed of another cause is news, though the stall is the same.
    perform mend._page_stall(q, k.stall_id, u, is_repeat => true)
    from unnest(stalls) u
    cross join lateral (
        select x.stall_id from mend._stall x
        where x.queue_id = q.queue_id and x.cause = u.cause and x.org is not distinct from u.org offset 0
    ) k
    where u.cause = 'failed_run' and not exists (
        select from mend._page p
        where p.trouble_id = k.stall_id and p.kind = 'stalled'
            and p.payload ->> 'fingerprint' = mend.fingerprint(u.detail));

    for known in
        delete from mend._stall d
        where d.ctid = any (array(
            select k.ctid from mend._stall k
            where k.queue_id = q.queue_id
                and (coalesce(k.org, ''), k.cause) not in (select coalesce(u.org, ''), u.cause from unnest(stalls) u)
                -- As with a circuit, the all-clear waits for eight quiet minutes, so a dependency that comes and goes
                -- is one page.
                and not (k.cause = 'failed_run' and exists (
                    select from mend._run r
                    where r.queue_id = q.queue_id and r.finished_at > mend.now() - interval '8 minutes'
                        and r.status = 'failed' and r.org is not distinct from k.org
                    offset 0))
            limit max_rows - total))
        returning *
    loop
        -- Whoever ends a pause knows of it.
        perform mend._end_page(q, 'stalled', known.stall_id, mend._alert_payload(
            'stall_cleared', q, known.org, q.site, null,
            format(
                'The stall (%s) is over, %s after its alert',
                known.cause, mend._in_words(mend.now() - known.noticed_at)),
            jsonb_build_object('cause', known.cause)))
        where known.cause <> 'pause';
        total := total + 1;
    end loop;
    return total;
end;
$$;

create or replace function mend._page_stall(q mend._queue, id bigint, s mend._stall_report, is_repeat boolean)
returns void
language plpgsql as $$
begin
    perform mend._owe_page(q, id, jsonb_build_array(q.queue_id, s.cause), mend._alert_payload(
        case when s.cause = 'pause' then 'pause_reminder' else 'stalled' end, q, s.org, q.site, null,
        mend._stall_in_words(s),
        jsonb_strip_nulls(jsonb_build_object(
            'cause', s.cause, 'since', s.since, 'task_id', s.task_id,
            'fingerprint', case when s.cause = 'failed_run' then mend.fingerprint(s.detail) end))
    ), is_repeat => is_repeat);
end;
$$;
