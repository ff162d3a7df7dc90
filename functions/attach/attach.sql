-- Runs with the caller's rights, since it reads their table and puts triggers on it.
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
    known record;
begin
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
    s := mend._with_statuses(s, source);
    s.capture := coalesce(s.capture, true);

    perform mend._save_source(queue, 'table', s, run_as, reason);
    perform mend._start_looking(queue, backfill);

    problem := mend._drift(
        jsonb_populate_record(s, '{"capture": false}'),
        (select q.run_as from mend._queue q where q.queue_id = s.queue_id));
    if problem is not null then
        raise exception '%', problem
            using errcode = '42501',
                hint = 'The poller needs to read the key and status, and to update what it resets.';
    end if;

    if not mend._is_unique(source, array[s.key_column, s.org_column]) then
        raise warning 'no unique index of % is on column % alone', source, quote_ident(s.key_column)
            using hint = 'Rows with one key share one task, so one row''s success can close another''s. '
                'mend.watch takes a key of several columns.';
    end if;
    select * into known from mend._preset_for(source, null);
    if known.name is not null then
        raise warning '% belongs to %', source, known.name
            using detail = coalesce(known.note, 'A change of status may not be all that its retries need.'),
                hint = format('Use mend.watch(%L, %L), which knows that library.', queue, source);
    end if;

    -- Under a row policy the caller may not see all that the poller will, so the first look is left to that.
    if backfill or not row_security_active(source) then
        perform from mend._poll_table(queue, 'register', null);
    end if;
    -- Last, since writers wait from here until the commit. The next look finds what failed meanwhile.
    perform mend._place_triggers(s);
end;
$$;

comment on function mend.attach is
'`watch` for a table with a status column, plus a trigger that reports a failure at once. When a row gets '
'`failed_status` (`failed`), `poll` '
'puts it back to `retry_status` (`pending`) once its retry is due; `done_status` (`completed`) closes its '
'task. The columns default to `id` and `status`. `failed_statuses` and `done_statuses` name several. On '
'requeue, `touch_columns` are set to the time and `clear_columns` to their defaults. `capture => false` '
'adds no trigger, and leaves reporting to you. `backfill` adopts rows that have already failed, as dead '
'letters. Only a poller logged in as `run_as`, by default you, serves the table. Role: admin.';
