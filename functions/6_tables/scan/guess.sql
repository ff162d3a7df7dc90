-- Guesses how a job table of no known library shows that a row has failed or succeeded. The names of its columns say
-- what to look at (guess_columns.sql), and its rows say what that means (sample.sql, guess_statuses.sql and
-- guess_failure.sql). Nothing here guesses a write: guess_retry.sql works that out from the worker's own condition.

-- What can be made of a table, as a JSON object:
--
--   arguments   Those of mend.watch that describe its rows. They lack `failed_when` if nothing shows a failure.
--   is_shown    Its rows or its constraints bear `failed_when` out, which is otherwise a guess from names.
--   risk        Why a retry might do harm, if it might.
--   notes       What had to be assumed.
--   columns, statuses, tests
--               The results of mend._with_countdown, mend._guess_statuses and mend._row_tests.
--
-- Not for gateways: it reads the table that it is given.
create or replace function mend._guess_watch(relation regclass, by_name jsonb, likelihood text, runnable_when text)
returns jsonb
language plpgsql as $$
declare
    columns constant jsonb := mend._with_countdown(relation, by_name, runnable_when);
    tests constant jsonb := mend._row_tests(relation, columns, runnable_when);
    groups constant jsonb := mend._group_rows(relation, columns, tests);
    statuses constant jsonb := case when columns ? 'status'
        then mend._guess_statuses(relation, columns ->> 'status', groups, runnable_when) else '[]' end;
    failure record;
    success record;
    failed_rows jsonb;
    error_from text;
begin
    select * into failure from mend._guess_failure(relation, columns, tests, groups, statuses, likelihood);
    if failure.failed_when is null then
        return jsonb_build_object('arguments', '{}'::jsonb, 'columns', columns, 'statuses', statuses, 'tests', tests);
    end if;
    select * into success
    from mend._guess_success(relation, columns, tests, groups, statuses, failure.unless_failed, likelihood);

    failed_rows := mend._some_rows(relation, format(
        '(%s) and %s is not true', failure.failed_when, mend._expression(success.done_when, 'boolean')));
    error_from := mend._guess_error(relation, columns, failed_rows);
    return jsonb_strip_nulls(jsonb_build_object(
        'arguments', jsonb_build_object(
            'failed_when', failure.failed_when,
            'done_when', success.done_when,
            'deleted_means', success.deleted_means,
            'cancelled_when', mend._status_in(relation, columns ->> 'status', mend._spellings(statuses, '{cancelled}')),
            'failed_since', case when not exists (
                select from jsonb_array_elements(failed_rows) r where r ->> (columns ->> 'failed_at') is null
            ) then quote_ident(columns ->> 'failed_at') end,
            'error_from', error_from,
            'error_type_from', quote_ident(columns ->> 'error_type'),
            'http_status_from', quote_ident(columns ->> 'http_status'),
            'traceback_from', nullif(quote_ident(columns ->> 'traceback'), error_from),
            'kind_from', quote_ident(columns ->> 'kind')),
        'is_shown', failure.is_shown, 'risk', failure.risk, 'columns', columns, 'statuses', statuses, 'tests', tests,
        'notes', array_remove(
            failure.notes || success.note || mend._crash_note(relation, columns, groups, statuses), null)));
end;
$$;

-- The columns' roles, corrected if the one that is named for attempts counts down those that are left. It does if the
-- worker wants it above a number, or if it starts high: by its default, or in the rows that have never been started.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._with_countdown(relation regclass, columns jsonb, runnable_when text) returns jsonb
language plpgsql as $$
declare
    counter constant text := columns ->> 'attempts';
    started constant text := columns ->> 'started_at';
    counts_down boolean := (
        select bool_and(c.operator in ('>', '>=')) from mend._comparisons(relation, runnable_when) c
        where c.column_name = counter and c.constant is not null);
begin
    if counter is null or columns ?| '{max_attempts,attempts_left}' then
        return columns;
    end if;
    counts_down := coalesce(counts_down, (
        select c.by_default not in ('0', '1', '-1') from mend._columns_of(relation) c where c.name = counter));
    if counts_down is null and started is not null then
        perform 'pragma:disable:security_warnings';
        execute format(
            'select min(%1$I) filter (where %2$I is null) > greatest(min(%1$I) filter (where %2$I is not null), 1) '
            'from %3$s', counter, started, (mend._sample_of(relation, null)).item)
        into counts_down;
    end if;
    return case when counts_down is not true then columns else jsonb_set(
        columns - 'attempts' || jsonb_build_object('attempts_left', counter),
        array['roles', counter], '"attempts_left"')
    end;
end;
$$;

-- SQL for each test of a row that the table's columns allow:
--
--   has_error, has_succeeded, has_ended, is_locked, is_due_later
--   is_marked    A time or a flag says that it has failed.
--   is_spent     Its attempts are used up, by the worker's condition or else by a column.
--   is_bounded   Not SQL: whether the worker's condition is what limits the attempts.
--   heeds_lock   Not SQL: whether the worker's condition, if it is given, tests the lock.
--   is_old       It was last written over a day ago.
--   is_runnable  The worker takes it, now or in time.
create or replace function mend._row_tests(relation regclass, columns jsonb, runnable_when text) returns jsonb
language plpgsql as $$
declare
    attempts constant text := quote_ident(columns ->> 'attempts');
    counters constant text[] := array[columns ->> 'attempts', columns ->> 'max_attempts', columns ->> 'attempts_left'];
    ended constant text := mend._is_set(relation, columns ->> 'ended');
    bound text;
    t mend._table;
begin
    if runnable_when is not null then
        t.source := mend._point_at(null, relation);
        t.watch := jsonb_populate_record(
            null::mend._watch, jsonb_build_object('key_from', 'null', 'runnable_when', runnable_when));
        t := mend._table_of(t);

        select format('not (%s)', c) into bound
        from unnest(mend._conjuncts(runnable_when)) c cross join mend._mentioned_columns(relation, c) as named
        where named <> '{}' and named <@ counters and c !~ '^[^ ]+ *<=? *[^ ]+$';
        bound := coalesce(bound, (
            select format('%s %s %s', attempts, case c.operator when '<' then '>=' else '>' end,
                coalesce(quote_ident(c.other_column), c.constant))
            from mend._comparisons(relation, runnable_when) c
            where c.column_name = columns ->> 'attempts' and c.operator in ('<', '<=')
                and (c.other_column is not null or c.constant ~ '^[0-9]+$')
            limit 1));
    end if;

    return jsonb_strip_nulls(jsonb_build_object(
        'has_error', coalesce(
            mend._is_set(relation, coalesce(columns ->> 'error', columns ->> 'reason', columns ->> 'traceback')),
            -- Reading each row's text is slow, so it is left for a status that cannot speak for itself.
            (select format('left(%I::text, 200) ~* %L', columns ->> 'remark', mend._error_words())
                from mend._columns_of(relation) c
                where c.name = columns ->> 'status' and c.category = 'N' and columns ? 'remark')),
        'has_succeeded', mend._is_set(relation, coalesce(columns ->> 'outcome', columns ->> 'succeeded')),
        'has_ended', ended,
        'is_locked', coalesce(
            quote_ident(columns ->> 'lease') || ' > now()', mend._is_set(relation, columns ->> 'lock')),
        'is_due_later', quote_ident(columns ->> 'due_at') || ' > now()',
        'is_marked', coalesce(
            mend._is_set(relation, coalesce(columns ->> 'failed_flag', columns ->> 'failed_at')),
            (select format('not %I', c.name) || case when c.by_default is null then '' else ' and ' || ended end
                from mend._columns_of(relation) c where c.name = columns ->> 'outcome')),
        'is_spent', coalesce(
            bound, attempts || ' >= ' || quote_ident(columns ->> 'max_attempts'),
            quote_ident(columns ->> 'attempts_left') || ' <= 0'),
        'is_bounded', bound is not null,
        'heeds_lock', case when runnable_when is not null then exists (
            select from unnest(mend._mentioned_columns(relation, runnable_when)) c
            where columns -> 'roles' ->> c = 'lock') end,
        'is_old', quote_ident(columns ->> 'touched_at') || $sql$ < now() - interval '1 day'$sql$,
        'is_runnable', t.is_runnable));
end;
$$;

-- How a success shows: by a status, by a time or flag, or by the row's deletion. Where no row shows one, the job may
-- well be deleted when it is done, so that counts too.
create or replace function mend._guess_success(
    relation regclass, columns jsonb, tests jsonb, groups jsonb, statuses jsonb, unless_failed text, likelihood text,
    out done_when text, out deleted_means text, out note text
)
language plpgsql stable as $$
declare
    status constant text := columns ->> 'status';
    by_status constant text := mend._status_in(relation, status, mend._spellings(statuses, '{done}'));
    by_column constant text := coalesce(tests ->> 'has_succeeded', tests ->> 'has_ended');
    is_seen constant boolean := exists (
        select from mend._groups_in(groups) g
        where (g.has_succeeded or g.has_ended and not g.has_error and not g.is_marked)
            and g.status = any (mend._spellings(statuses, '{failed,dead,cancelled}')) is not true);
begin
    if by_status is not null then
        done_when := concat_ws(' and ', by_status,
            case when mend._spellings(statuses, '{failed,dead}') = '{}' then unless_failed end);
        if statuses @> '[{"meaning": "done", "is_inferred": true}]' then
            note := format('Success is taken to be %s, which is a guess.', by_status);
        end if;
    elsif not is_seen and mend._is_free_text(relation, status, statuses) then
        done_when := format(
            $sql$%1$I ~* '^(done|complete|succe|finish)' or %1$I ~* '^(processed|sent|delivered|published)'$sql$,
            status);
        deleted_means := 'done';
        note := 'No row has succeeded yet, so the words in done_when are a guess.';
    elsif by_column is not null then
        done_when := concat_ws(' and ', by_column,
            case when not tests ? 'has_succeeded' or status is not null then unless_failed end);
        deleted_means := case when not is_seen then 'done' end;
    else
        deleted_means := 'done';
        note := case when likelihood is distinct from 'dead' then
            'Nothing shows a success, so a job is taken to be deleted when it is done. If not, give done_when.' end;
    end if;
end;
$$;

-- What to say of rows that a crash leaves running, which never fail and so are never retried.
create or replace function mend._crash_note(relation regclass, columns jsonb, groups jsonb, statuses jsonb) returns text
language plpgsql stable as $$
declare
    running constant text := coalesce(
        mend._status_in(relation, columns ->> 'status', mend._spellings(statuses, '{running}')),
        case when not mend._finished_rows_are_locked(groups, statuses)
            then mend._is_set(relation, columns ->> 'lock') end);
    since constant text := coalesce(
        case when mend._is_time(relation, columns ->> 'lock') then columns ->> 'lock' end,
        columns ->> 'started_at', columns ->> 'lease',
        case when mend._snake_case(columns ->> 'touched_at') ~ 'attempt|updated|modified'
            then columns ->> 'touched_at' end);
begin
    return case
        when running is null and columns ? 'lock' then format(
            'Finished rows keep %I, so it does not show which rows are running, or which a crash has left so.',
            columns ->> 'lock')
        when running is null then null
        when since is null then format(
            'A crash could leave a row running (%s), and no column says since when, so such a row would be stuck '
            'unnoticed. Add a column for the time of its start, and give running_since and stuck_after.', running)
        else format(
            'To notice a row that a crash leaves running, add stuck_after and running_since => %s.',
            mend._literal(format('case when %s then %I end', running, since), null))
    end;
end;
$$;
