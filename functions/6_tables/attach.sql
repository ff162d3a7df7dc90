-- `mend.attach` registers a job table that has a status column, and `mend.detach` ends an attach or a watch. An
-- attached table is a watched table whose expressions are derived from its column names at each poll
-- (status_column.sql). It also gets triggers (trigger.sql), which report a failure or a success in the application's
-- own transaction. Its settings are stored in mend._source, and it has no row of mend._watch.

-- Runs with the caller's rights, since it reads the caller's table and creates triggers on it.
create or replace function mend.attach(
    queue text,
    source regclass,
    key_column text default null,
    status_column text default null,
    failed_status text default null,
    retry_status text default null,
    done_status text default null,
    error_column text default null,
    title_column text default null,
    owner_column text default null,
    org_column text default null,
    capture boolean default null,
    backfill boolean default false,
    run_as text default null,
    failed_statuses text[] default null,
    done_statuses text[] default null,
    touch_columns text[] default null,
    clear_columns text[] default null,
    site_column text default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql as $$
declare
    s mend._source := mend._source_of(queue, org, site);
    problem text;
    library record;
    assumes_status boolean;
    t mend._table;
begin
    perform
        mend._at_most('the number of ' || a.argument, mend._array_length(a.given, a.argument), 100),
        (select count(mend._at_most('the size in bytes of a status or column', octet_length(v), 200))
            from (select unnest(a.given) limit 100) u (v))
    from (values
        ('columns', array[key_column, status_column, error_column, title_column, owner_column, org_column]
            || site_column),
        ('statuses', array[failed_status, retry_status, done_status]), ('failed_statuses', failed_statuses),
        ('done_statuses', done_statuses), ('touch_columns', touch_columns), ('clear_columns', clear_columns)
    ) a (argument, given);

    s := mend._amend_source(s, source, jsonb_build_object(
        'key_column', key_column,
        'status_column', status_column,
        'failed_statuses', nullif(array_remove(failed_status || failed_statuses, null), '{}'),
        'retry_status', retry_status,
        'done_statuses', nullif(array_remove(done_status || done_statuses, null), '{}'),
        'error_column', error_column,
        'title_column', title_column,
        'owner_column', owner_column,
        'org_column', org_column,
        'site_column', site_column,
        'touch_columns', touch_columns,
        'clear_columns', clear_columns,
        'capture', capture
    ), array(select regexp_replace(mend._fold(f), '^(failed|done)_status$', e'\\1_statuses') from unnest(reset) f));
    s.status_column := mend._column(source, coalesce(s.status_column, 'status'), 'status_column');
    assumes_status := case when retry_status is not null then false when s.retry_status is null then true end;
    s := mend._with_statuses(s, source);
    s.capture := coalesce(s.capture, true);

    perform mend._save_source(queue, 'table', s, run_as, reason);
    perform mend._init_read_state(queue, backfill, assumes_status);

    problem := mend._drift(
        jsonb_populate_record(s, '{"capture": false}'),
        (select q.run_as from mend._queue q where q.queue_id = s.queue_id));
    if problem is not null then
        raise exception '%', problem
            using errcode = '42501',
                hint = 'The poller needs to read the key and status, and to update what it resets.';
    end if;

    t.source := s;
    t.read_state := (select l from mend._read_state l where l.queue_id = s.queue_id);
    perform mend._require_sound_setup(mend._table_of(t), may_read => true);
    if not mend._is_unique(source, array[s.key_column, s.org_column]) then
        raise warning 'no unique index of % is on column % alone', source, quote_ident(s.key_column)
            using hint = 'Rows with one key share one task, so one row''s success can close another''s. '
                'mend.watch takes a key of several columns.';
    end if;
    select * into library from mend._preset_for(source, null);
    if library.name is not null then
        raise warning '% belongs to %', source, library.name
            using detail = coalesce(library.note, 'A change of status may not be all that its retries need.'),
                hint = format('Use mend.watch(%L, %L), which knows that library.', queue, source);
    end if;

    -- The first read records which rows have already failed. Under a row policy the caller may see fewer rows than the
    -- poller will, so that read is left to the poller unless `backfill` is asked for.
    if backfill or not row_security_active(source) then
        perform from mend._poll_table(queue, 'register', null);
    end if;
    -- The triggers come last, since creating them blocks the table's writers until the commit. The next poll finds any
    -- row that failed in between.
    perform mend._place_triggers(s);
end;
$$;

comment on function mend.attach is
'`watch` for a table with a status column, plus a trigger that reports a failure at once. When a row gets '
'`failed_status` (`failed`), `poll` '
'sets it to `retry_status` (`pending`) once its retry is due; `done_status` (`completed`) closes its '
'task. The columns default to `id` and `status`. `failed_statuses` and `done_statuses` name several. On '
'requeue, `touch_columns` are set to the time and `clear_columns` to their defaults. `capture => false` '
'adds no trigger, and leaves reporting to you. `backfill` adopts rows that have already failed, as dead '
'letters. Only a poller logged in as `run_as`, by default you, serves the table. Role: admin.';

create or replace function mend.detach(queue text, reason text default null) returns void
language plpgsql as $$
declare
    s mend._source := mend._forget_table(queue, reason);
begin
    s.capture := false;
    perform mend._place_triggers(s);
end;
$$;

comment on function mend.detach is
'Ends a `watch` or an `attach`; removing the triggers of the latter takes the table''s owner. The queue and '
'its tasks stay: register it again to go on, or call `drop_queue`. Role: admin.';

-- Returns `s` with its statuses defaulted, and spelt as the status column stores them. Refuses a status or a column
-- that has two purposes, and a column that a requeue could not write.
create or replace function mend._with_statuses(s mend._source, relation regclass) returns mend._source
language plpgsql stable as $$
declare
    written constant text[] := s.status_column || s.touch_columns || s.clear_columns;
    c text;
begin
    perform mend._require(
        (select r.relkind in ('r', 'p') from pg_catalog.pg_class r where r.oid = relation),
        'source', relation::text, 'a table');

    s.failed_statuses := array(
        select mend._status(relation, s.status_column, v, 'failed_status')
        from unnest(coalesce(s.failed_statuses, '{failed}')) v);
    s.retry_status := mend._status(relation, s.status_column, coalesce(s.retry_status, 'pending'), 'retry_status');
    s.done_statuses := array(
        select mend._status(relation, s.status_column, v, 'done_status')
        from unnest(coalesce(s.done_statuses, '{completed}')) v);

    perform mend._require(false, 'status', a, 'only one of failed, retry and done')
    from unnest(s.retry_status || s.done_statuses) a, unnest(s.failed_statuses) b
    where lower(a) = lower(b);
    perform mend._require(false, 'status', a, 'only one of failed, retry and done')
    from unnest(s.done_statuses) a
    where lower(a) = lower(s.retry_status);

    foreach c in array written loop
        perform mend._require(
            c <> s.key_column and cardinality(array_positions(written, c)) = 1, 'column', c,
            'only one of the key, the status, a touched column and a cleared column');
    end loop;
    perform mend._require(false, 'column', a.attname::text, 'one that can be updated, not a generated one')
    from pg_catalog.pg_attribute a
    where a.attrelid = relation and a.attname = any (written) and a.attgenerated <> '';
    foreach c in array s.touch_columns loop
        perform mend._require(mend._is_time(relation, c), 'touch_columns', c, 'a timestamp or date column');
    end loop;
    perform mend._require(false, 'clear_columns', a.attname::text, 'a column that has a default or may be null')
    from pg_catalog.pg_attribute a
    where a.attrelid = relation and a.attname = any (s.clear_columns) and a.attnotnull and not a.atthasdef;
    return s;
end;
$$;

-- The half of mend.detach that needs the owner's rights: deletes what is stored about the table, and keeps the queue
-- and its tasks. Returns the source that the queue had.
create or replace function mend._forget_table(queue text, reason text) returns mend._source
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
    s mend._source;
    stranded bigint;
begin
    if q.kind = 'tasks' then
        return s;
    end if;
    perform mend._require_kind(q, 'table');

    -- Failures that the trigger left pending become tasks first, or they would be lost with the rows deleted below.
    perform from mend._ingest_in_order(
        q,
        array(select x.pending_id from mend._pending_failure x where x.queue_id = q.queue_id and x.origin = 'capture'),
        is_in_trigger => false);

    update mend._queue x set kind = 'tasks', run_as = null where x.queue_id = q.queue_id;
    delete from mend._source x where x.queue_id = q.queue_id returning * into s;
    delete from mend._watch x where x.queue_id = q.queue_id;
    delete from mend._read_state x where x.queue_id = q.queue_id;
    delete from mend._trial_row x where x.queue_id = q.queue_id;
    delete from mend._known_row x where x.queue_id = q.queue_id;
    delete from mend._pending_failure x where x.queue_id = q.queue_id;
    perform mend._free_slots(q.queue_id);

    select count(*) into stranded from mend._task t
    where t.queue_id = q.queue_id and t.closed_at is null and t.state in ('waiting', 'running');
    if stranded > 0 then
        raise warning '% of the tasks of queue % still wait for a retry or its outcome', stranded, quote_literal(queue)
            using hint = 'Nothing follows their rows until you call mend.watch or mend.attach again.';
    end if;
    perform mend._refresh_queue(q), mend._log('detach', q.name, (q.org, q.site), reason);
    return s;
end;
$$;
