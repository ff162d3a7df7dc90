-- Automatic redrives, which retry an open incident's dead letters now and then in case the cause has gone away.
-- `set_auto_redrive` stores the setting, and `poll` calls `_auto_redrive_due`. What that starts is an ordinary redrive
-- with a canary (see redrive.sql), marked as automatic by having `within` set.

create or replace function mend.set_auto_redrive(
    queue text,
    every interval default null,
    canary integer default null,
    within interval default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._require(canary >= 1, 'canary', canary, 'at least 1'), mend._require_redrivable(q, false);
    perform mend._set('set_auto_redrive', 'mend._auto_redrive', q, scope, '{}',
        jsonb_build_object(
            'every', mend._duration(every, 'every', '1 second'),
            'canary', canary,
            'within', mend._duration(within, 'within', '1 second')
        ),
        reset, reason);
end;
$$;

comment on function mend.set_auto_redrive is
'Has `poll` redrive `canary` (1) dead letters of each open incident every `every` (1 hour), and the rest if those '
'succeed. It never revives a task that first failed more than `within` (3 days) ago, went stale, was compensated or '
'has a deadline. Role: admin.';

create or replace function mend.unset_auto_redrive(
    queue text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._end_redrive(r, 'cancelled') from mend._redrive r
    where r.queue_id = q.queue_id and r.state = 'releasing' and r.within is not null
        and mend._covers(array[mend._scope_key(scope.org, scope.site)], r.org, r.site)
    for update;
    return mend._unset('unset_auto_redrive', 'mend._auto_redrive', q, scope, '{}', reason);
end;
$$;

comment on function mend.unset_auto_redrive is
'Starts no more automatic redrives for exactly this org and site, and stops those under way. Role: admin.';

-- Starts a canary redrive for each open incident that has had none for its `every`, and returns how many it started.
-- The narrowest setting that encloses the incident applies.
create or replace function mend._auto_redrive_due(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    due record;
    ids bigint[];
    total integer := 0;
begin
    for due in
        select i.incident_id, a.scope, a.canary, a.within, q
        from (select s.queue_id, min(s.every) as every from mend._auto_redrive s group by 1) soonest
        join mend._queue q on q.queue_id = any (array[soonest.queue_id])
        cross join mend._incidents_to_redrive(q.queue_id, now - soonest.every) candidate (incident_id)
        join mend._incident i on i.incident_id = any (array[candidate.incident_id])
        cross join lateral (
            select s.* from unnest(mend._enclosing(i.org, i.site)) o (scope)
            cross join lateral (
                select * from mend._auto_redrive x where x.queue_id = i.queue_id and x.scope = o.scope offset 0
            ) s
            order by s.site nulls last, s.org nulls last limit 1
        ) a
        where coalesce(q.queue_id = only_queue, true) and mend._covers(scopes, i.org, null)
            and coalesce(i.auto_redriven_at, i.opened_at) + a.every <= now
            and not exists (select from mend._watch w where w.queue_id = q.queue_id and not w.retry)
        limit max_rows
        for no key update of i skip locked
    loop
        update mend._incident i set auto_redriven_at = now where i.incident_id = due.incident_id;
        -- Skip an incident while another redrive has tasks of it to release, or a released task is still being tried.
        continue when exists (
            select from mend._tasks_in(due.incident_id) t
            where t.state <> 'dead' and t.stop_reason is null
                or exists (select from mend._redriven d where d.task_id = t.task_id and d.released_at is null));

        ids := array(
            select t.task_id from mend._task t
            where t.task_id = any (array(select m.task_id from mend._tasks_in(due.incident_id) m))
                and mend._covers(array[due.scope], t.org, t.site)
                and not mend._is_paused(due.q, t.org, t.site)
                and mend._is_revivable(t, due.within)
            for update skip locked);
        continue when ids = '{}';
        perform mend._log_tasks('auto_redrive', ids, null, jsonb_build_object('canary', due.canary));
        perform mend._start_redrives(ids, due.canary, null, due.within);
        total := total + 1;
    end loop;
    return total;
end;
$$;

-- The open incidents of a queue that have had no automatic redrive since `before`, longest waiting first. With a sort
-- allowed, the planner may read all of the queue's incidents through another index.
create or replace function mend._incidents_to_redrive(queue bigint, before timestamptz) returns setof bigint
language plpgsql stable set enable_sort = off as $$
begin
    return query
    select s.incident_id from mend._incident s
    where s.queue_id = queue and s.closed_at is null and coalesce(s.auto_redriven_at, s.opened_at) <= before
    order by coalesce(s.auto_redriven_at, s.opened_at);
end;
$$;

-- What an automatic redrive will do next for an incident, in words for a page. Null if it will do nothing.
create or replace function mend._next_auto_redrive(i mend._incident) returns text
language plpgsql as $$
begin
    return (
        select 'a canary is redriven every ' || mend._in_words(min(a.every))
        from unnest(mend._enclosing(i.org, i.site)) o (scope)
        cross join lateral (
            select * from mend._auto_redrive x where x.queue_id = i.queue_id and x.scope = o.scope offset 0
        ) a
        where exists (
            select from (select s from mend._tasks_in(i.incident_id) s limit 20) t
            where mend._is_revivable(t.s, a.within)));
end;
$$;
