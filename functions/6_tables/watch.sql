-- `mend.watch` registers a job table, so that polls turn its failed rows into tasks and requeue those rows when a retry
-- is due. A watch is a row of mend._watch, which holds SQL expressions over a row of the table. Each comes from this
-- call, an earlier call or a library's preset (presets.sql), in that order of precedence. The expressions are the
-- user's code, so a poll runs them only under the queue's `run_as` login, and never with the rights of pg_mend's owner.
-- poll_table.sql is where a poll takes over, and the view `mend.watches` shows its progress.

-- Runs with the caller's rights and search path, so that names in the expressions resolve as the caller expects.
create or replace function mend.watch(
    queue text,
    source regclass,
    preset text default null,
    key_from text default null,
    only_when text default null,
    failed_when text default null,
    done_when text default null,
    cancelled_when text default null,
    deleted_means text default null,
    failed_since text default null,
    running_since text default null,
    stuck_after interval default null,
    error_from text default null,
    error_type_from text default null,
    http_status_from text default null,
    traceback_from text default null,
    title_from text default null,
    owner_from text default null,
    org_from text default null,
    site_from text default null,
    kind_from text default null,
    retry_set text default null,
    retry_function text default null,
    retry boolean default null,
    backfill boolean default false,
    run_as text default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null,
    runnable_when text default null
) returns void
language plpgsql as $$
declare
    s constant mend._source := mend._point_at(mend._source_of(queue, org, site), source);
    former constant mend._watch := (select x from mend._watch x where x.queue_id = s.queue_id);
    arguments constant jsonb := jsonb_build_object(
        'key_from', key_from,
        'only_when', only_when,
        'failed_when', failed_when,
        'done_when', done_when,
        'cancelled_when', cancelled_when,
        'deleted_means', mend._word(deleted_means, 'deleted_means', '{cancelled,done,lost,resolved}'),
        'runnable_when', runnable_when,
        'failed_since', failed_since,
        'running_since', running_since,
        'stuck_after', mend._duration(stuck_after, 'stuck_after', '1 ms'),
        'error_from', error_from,
        'error_type_from', error_type_from,
        'http_status_from', http_status_from,
        'traceback_from', traceback_from,
        'title_from', title_from,
        'owner_from', owner_from,
        'org_from', org_from,
        'site_from', site_from,
        'kind_from', kind_from,
        'retry_set', retry_set,
        'retry_function', regexp_replace(btrim(retry_function), '[(][^"]*[)]$', ''),
        'retry', retry);
    amended constant record := mend._amend_watch(former, source, preset, arguments, reset);
    w constant mend._watch := amended.watch;
    login text;
    is_own_login boolean;
    t mend._table;
    problem text;
begin
    -- Only the expressions from this call or the preset are checked. One that is kept from an earlier call may be
    -- another role's code, and even parsing it can run that code.
    perform mend._require_sql(x.argument, x.given, x.statement) from mend._statements_of(source, w) x
    where x.argument <> 'retry_query' and (arguments ->> x.argument is not null or x.argument <> all (w.given));

    perform mend._save_watch(queue, source, w, run_as, reason), mend._init_read_state(queue, backfill);
    login := (select q.run_as from mend._queue q where q.queue_id = s.queue_id);
    problem := coalesce(mend._drift(mend._point_at(null, source), login), case
        when w.retry and w.retry_set is not null and not has_any_column_privilege(login, source, 'update')
            then format('role %I may not update %s', login, source)
    end);
    if problem is not null then
        raise exception '%', problem
            using errcode = '42501', hint = 'The poller needs to read the table, and to update what it resets.';
    end if;

    -- Only the `run_as` login may run the expressions and record which rows have already failed. For any other caller,
    -- the first poll has to tell old failures from new ones by their age; see mend._age_of_failure.
    is_own_login := login = session_user and current_user = session_user;
    if is_own_login then
        perform mend._refuse_sql(f.argument, f.given, f.problem) from mend._fault_in(source, w) f;
    end if;
    t.source := mend._point_at(null, source);
    t.watch := w;
    perform mend._require_sound_setup(mend._table_of(t), may_read => is_own_login);
    perform from mend._poll_table(case when is_own_login then queue end, 'register', null);

    if amended.note is not null then
        raise notice '%', amended.note;
    end if;
    if coalesce(w.preset, 'none') = 'none' and mend._is_local(source)
        and not mend._is_unique(source, mend._key_columns(source, w.key_from))
    then
        raise warning 'no unique index of % is on %', source, w.key_from
            using hint = 'Rows with one key share one task, and the poller finds rows by their key.';
    end if;
end;
$$;

comment on function mend.watch is
'Follows a job table with no trigger, creating the queue if need be. Each `poll` ingests the rows that meet '
'`failed_when`, and requeues them with `retry_set` or `retry_function` when their retry is due. Arguments '
'that end in `_when`, `_from` and `_since` are SQL expressions over a row, and a known library''s table needs '
'none. Only a poller logged in as `run_as`, by default you, evaluates them. `retry => false` only observes. '
'`runnable_when` is the worker''s own WHERE clause: a row that meets it, or will with time alone, is no failure, and a '
'requeue that does not make a row meet it is undone. '
'`backfill` adopts rows that have already failed, as dead letters. Role: admin.';

create or replace view mend.watches with (security_invoker = true) as
select
    q.name as queue,
    q.org,
    q.site,
    quote_ident(s.schema_name) || '.' || quote_ident(s.table_name) as source,
    nullif(w.preset, 'none') as preset,
    coalesce(w.retry, true) as retry,
    coalesce(s.capture, false) as capture,
    case when l.definition is not null then l.looked_at end as looked_at,
    case when w.failed_since is not null and l.failed_rows > 1000 then l.read_from end as read_from,
    l.failed_rows,
    l.rows_read,
    coalesce(l.problem, mend._key_problem(l)) as problem,
    l.advice
from mend._read_state as l
inner join mend._queue as q on l.queue_id = q.queue_id
inner join mend._source as s on l.queue_id = s.queue_id
left join mend._watch as w on l.queue_id = w.queue_id;

comment on view mend.watches is 'Each watched or attached table, and how far the last read of it got.';
comment on column mend.watches.queue is 'The name of the queue.';
comment on column mend.watches.org is 'The organization, if any.';
comment on column mend.watches.site is 'The site, if any.';
comment on column mend.watches.source is 'The table.';
comment on column mend.watches.preset is 'The library that it belongs to, if any.';
comment on column mend.watches.retry is 'Whether failed rows are requeued. If not, the table is only observed.';
comment on column mend.watches.capture is 'Whether a trigger reports failures at once.';
comment on column mend.watches.looked_at is 'When it was last read; null before the first read.';
comment on column mend.watches.read_from is
'Most reads cover only the failures since this time. Null if each covers them all.';
comment on column mend.watches.failed_rows is 'How many of its rows were failed when all were last read.';
comment on column mend.watches.rows_read is 'About how many rows the last read had to scan.';
comment on column mend.watches.problem is 'What the last poll found wrong with its expressions or keys, if anything.';
comment on column mend.watches.advice is 'The CREATE INDEX to run, if a read scans far more than it finds.';

-- Builds the watch that a call of mend.watch asks for, without storing it. The call's `arguments` override those given
-- for the `former` watch, which override the preset's settings. `reset` names earlier arguments to forget.
create or replace function mend._amend_watch(
    former mend._watch, relation regclass, preset text, arguments jsonb, reset text[]
)
returns mend._amended_watch
language plpgsql stable as $$
declare
    resets constant text[] := array(
        select mend._word(f, 'reset', array(select jsonb_object_keys(arguments)) || 'preset'::text)
        from unnest(reset) f);
    named constant jsonb := jsonb_strip_nulls(arguments || jsonb_build_object('preset', preset));
    -- These are alternatives, so giving one of them drops the others.
    requeue_keys constant text[] := array['retry_set', 'retry_function', 'retry_query'];
    given jsonb;
    library record;
    settings jsonb;
    watch mend._watch;
    note text;
begin
    perform mend._require(
        not named ?& '{retry_set,retry_function}', 'retry_function', named ->> 'retry_function',
        'left out when retry_set is given');
    select coalesce(jsonb_object_agg(f.key, f.value), '{}') || named into given
    from jsonb_each(to_jsonb(former)) f
    where f.key = any (former.given) and f.key <> all (resets)
        and not (f.key = any (requeue_keys) and named ?| requeue_keys);

    select * into library from mend._preset_for(relation, nullif(mend._fold(given ->> 'preset'), 'none'));
    -- A description by hand stands where the library's version is unknown, and where it has stood without a preset.
    if mend._fold(given ->> 'preset') = 'none' or (
        not given ? 'preset' and given ? 'failed_when'
        and (library.problem is not null or former.queue_id is not null and former.preset is null)
    ) then
        settings := jsonb_build_object('preset', case when given ? 'preset' then 'none' end);
    elsif library.problem is not null then
        raise exception '%', library.problem
            using errcode = '22023', hint = 'Describe the table with failed_when and the other arguments instead.';
    else
        settings := coalesce(library.settings, '{}') || jsonb_build_object('preset', library.name);
        note := library.note;
    end if;

    settings := settings - case when given ?| requeue_keys then requeue_keys || 'retry'::text else '{}' end
        - case when given ? 'deleted_means' then 'deleted_from' else '' end;
    watch := jsonb_populate_record(null::mend._watch, '{"retry": true}' || settings || (given - 'preset'));
    watch.given := array(select jsonb_object_keys(given));
    watch.search_path := concat_ws(', ',
        -- A library's triggers may name its other objects without their schema.
        (select c.relnamespace::regnamespace from pg_catalog.pg_class c
            where c.oid = relation and watch.preset <> 'none'),
        nullif(nullif(current_setting('search_path'), ''), '""'));
    watch.key_from := coalesce(watch.key_from, (
        select string_agg(quote_ident(a.attname), ', ' order by k.place)
        from pg_catalog.pg_constraint c
        cross join unnest(c.conkey) with ordinality k (attnum, place)
        join pg_catalog.pg_attribute a on a.attrelid = relation and a.attnum = k.attnum
        where c.conrelid = relation and c.contype = 'p'
            -- A table that is partitioned by status has that in its primary key, but a job's key must not change.
            and a.attname::text <> all (mend._status_columns(relation, watch))
    ), case when mend._column_type(relation, 'id') is not null then 'id' end);

    perform
        mend._require(watch.failed_when is not null, 'failed_when', null::text,
            format('given, since %s belongs to no library that pg_mend knows; see mend.discover()', relation)),
        mend._require(watch.key_from is not null, 'key_from', null::text,
            format('given, since %s has no primary key', relation)),
        mend._require(
            not watch.retry or num_nonnulls(watch.retry_set, watch.retry_function, watch.retry_query) > 0,
            'retry_set', null::text, 'given, or retry_function, or else retry => false to only observe'),
        mend._require(watch.stuck_after is null or watch.running_since is not null,
            'running_since', null::text, 'given together with stuck_after');
    return row(watch, note)::mend._amended_watch;
end;
$$;

-- The half of mend.watch that needs the owner's rights: checks for conflicts and stores the watch. It does not check
-- the expressions, since they will run only under a role of which the caller is a member.
create or replace function mend._save_watch(queue text, relation regclass, w mend._watch, run_as text, reason text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._own_queue(queue, null, null);
    s constant mend._source := mend._point_at(null, relation);
    former constant mend._watch := (select x from mend._watch x where x.queue_id = q.queue_id);
    rival text;
begin
    perform mend._require(
        q.org is null or w.org_from is null, 'org_from', w.org_from, 'left out, since the queue has an org');
    if not has_any_column_privilege(mend._caller(), relation, 'select') then
        raise exception 'permission denied for %: it takes SELECT', relation
            using errcode = '42501', hint = 'Ask its owner for that, or have them register it.';
    end if;
    -- The caller must also be a member of the present `run_as` role. Handing that role's expressions to another would
    -- change what they can do.
    perform mend._run_as(q, null) where former.queue_id is not null and to_regrole(quote_ident(q.run_as)) is not null;

    if exists (select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null) and (
        (former.org_from is null) <> (w.org_from is null) and former.queue_id is not null
        -- Open tasks find their rows by key, so the key must not change. If the former key's column is no longer there,
        -- as after a rename, its columns are null and the change is allowed.
        or mend._key_columns(relation, former.key_from) <> coalesce(mend._key_columns(relation, w.key_from), '{}')
    ) then
        perform mend._wrong_state(
            format('queue %L has open tasks, which belong to rows by %s', queue, former.key_from),
            'Let them close or resolve them first, or use another queue.');
    end if;

    select case when mend._overlaps(mend._scopes('viewer'), o.org, o.site) then format('queue %L', o.name)
        else 'another queue' end
    into rival
    from mend._source x
    cross join lateral (select * from mend._watch z where z.queue_id = x.queue_id offset 0) y
    cross join lateral (select * from mend._queue z where z.queue_id = x.queue_id offset 0) o
    where x.queue_id <> q.queue_id and (x.schema_name, x.table_name) = (s.schema_name, s.table_name)
        and y.failed_when = w.failed_when and y.retry and w.retry and (y.only_when <> w.only_when) is not true;
    if found then
        perform mend._wrong_state(
            format('%s already retries these rows of %s', rival, relation),
            'Give each queue an only_when of its own, or call mend.detach on that one.');
    end if;

    perform mend._set_source(q, 'table', s, run_as);
    w.queue_id := q.queue_id;
    delete from mend._watch x where x.queue_id = q.queue_id;
    insert into mend._watch select (w).*;
    perform mend._log('watch', q.name, (q.org, q.site), reason, to_jsonb(w) - '{queue_id,given}'::text[]
        || jsonb_build_object('schema_name', s.schema_name, 'table_name', s.table_name, 'run_as', run_as));
end;
$$;

-- Creates the row of mend._read_state for a newly registered table. Registering the table again clears its recorded
-- problem, accepts its present row security, and keeps the progress of its reads. `assumes_status` says whether an
-- attached table's retry status is the default one, or is null to leave that as it is.
create or replace function mend._init_read_state(queue text, backfill boolean, assumes_status boolean default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
begin
    perform mend._require_kind(q, 'table');
    -- A hold ends when the table is registered again, so its rows on trial are due to be set back now.
    update mend._trial_row r set requeued_at = r.requeued_at - interval '36 hours'
    where r.queue_id = q.queue_id
        and exists (select from mend._read_state l where l.queue_id = q.queue_id and l.held_since is not null);

    insert into mend._read_state as l (
        queue_id, wants_backfill, began_at, looked_at, read_xact, horizon, first_horizon, is_retry_status_assumed,
        is_proven)
    values (
        q.queue_id, backfill is true, mend.now(), mend.now(), pg_current_xact_id(),
        pg_snapshot_xmin(pg_current_snapshot()), pg_current_xact_id(), assumes_status is true,
        -- The queue may have passed its trial before it was detached.
        exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is not null and t.state = 'succeeded'
                and t.awaited_since is not null))
    on conflict (queue_id) do update
    set wants_backfill = l.wants_backfill or excluded.wants_backfill, problem = null, is_usable = true,
        time_zone = excluded.time_zone, row_security = null, inspected_at = null, held_since = null,
        is_retry_status_assumed = coalesce(assumes_status, l.is_retry_status_assumed);
end;
$$;
