-- Records which logins are calling `poll` and `work`, and finds the queues that no login is serving. A queue with a
-- table or a SQL handler makes progress only while its run_as role makes those calls. Both start with mend._check_in,
-- which keeps mend._poller current. `poll` and `health` report the queues that mend._unserved lists.

-- Records that this login is calling `job`, which is 'poll' or 'work'. Returns the queues that the login serves,
-- longest due first, which are those with a table for `poll` and those with a handler for `work`. `among` restricts the
-- list to the queues that it names.
create or replace function mend._check_in(job text, among text[] default null)
returns table (queue text, steps text[], handlers text[])
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
#variable_conflict use_column
declare
    own_scopes constant text[] := mend._require_scopes('worker');
    own_job constant text := mend._word(job, 'job', '{poll,work}');
    now constant timestamptz := mend.now();
begin
    -- If the row is locked, another connection of this login is checking in, and that is enough.
    update mend._poller p
    set seen_at = now, scopes = own_scopes, sequence_marks = mend._sequence_marks(own_job, p.sequence_marks)
    where (p.login, p.job) = (
        select s.login, s.job from mend._poller s
        where s.login = session_user and s.job = own_job
        for update skip locked);
    -- Without the advisory lock, the insert would wait for another connection's uncommitted insert of the same row.
    if not exists (select from mend._poller s where s.login = session_user and s.job = own_job)
        and pg_try_advisory_xact_lock(hashtextextended('pg_mend ' || own_job || session_user, 0))
    then
        insert into mend._poller (login, job, scopes, seen_at, sequence_marks)
        values (session_user, own_job, own_scopes, now, mend._sequence_marks(own_job, null))
        on conflict do nothing;
    end if;

    return query
    select
        q.name::text,
        array(select s.step from mend._step s where s.queue_id = q.queue_id order by s.position),
        array(select s.handler from mend._step s where s.queue_id = q.queue_id order by s.position) || q.handler
    from (
        select * from mend._queue s where among is null and s.run_as = session_user::text collate "default"
        union all
        select * from mend._queue s where s.name = any (among)
    ) q
    where q.run_as = session_user and mend._served_by(q) = own_job and mend._overlaps(own_scopes, q.org, q.site)
    order by (
        select min(t.run_at) from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null);
end;
$$;

-- A poll's `marks`, raised to where the sequences stand now. Those of unlogged tables start again after a crash.
create or replace function mend._sequence_marks(job text, marks jsonb) returns jsonb
language plpgsql as $$
begin
    if job <> 'poll' then
        return null;
    end if;
    return (
        select jsonb_object_agg(c.relname, greatest(pg_sequence_last_value(c.oid), (marks ->> c.relname)::bigint))
        from pg_depend d
        join pg_class c on c.oid = any (array[d.objid])
        where d.refclassid = 'pg_namespace'::regclass and d.refobjid = 'mend'::regnamespace
            and d.classid = 'pg_class'::regclass and c.relkind = 'S' and c.relpersistence = 'p');
end;
$$;

-- When a poller that serves one of these scopes last ran, and whether that is recent enough to say that it runs.
create or replace function mend._last_poll(callers_scopes text[], out ran_at timestamptz, out is_running boolean)
language plpgsql as $$
begin
    select max(p.seen_at) into ran_at from mend._poller p, unnest(callers_scopes) s
    where p.job = 'poll'
        and mend._covers(p.scopes, nullif(split_part(s, chr(31), 1), ''), nullif(split_part(s, chr(31), 2), ''));
    is_running := coalesce(ran_at > mend.now() - interval '5 minutes', false);
end;
$$;

-- The queues that have due tasks, but whose run_as role has not called `poll` or `work` lately. The count of tasks
-- stops at 10,000.
create or replace function mend._unserved() returns table (queue text, login text, job text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    now constant timestamptz := mend.now();
begin
    return query
    select q.name::text, q.run_as, mend._served_by(q), due.tasks
    from mend._queue q
    cross join lateral (
        select count(*) as tasks from (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
                and mend._covers(scopes, t.org, t.site)
            limit 10000
        ) s
    ) due
    where mend._served_by(q) is not null and not mend._has_live_poller(q) and due.tasks > 0;
end;
$$;
