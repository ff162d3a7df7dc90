-- `mend.discover` and `mend.scan` find the job tables of a database, and write the call of `mend.watch` for each. A
-- table is either recognized as a library's (presets.sql) or judged by its columns and rows (guess.sql). The call
-- for such a table only observes, unless `mend.scan` is told the worker's condition (guess_retry.sql). `mend.scan` also
-- groups each table's failed rows by cause, as incidents would. Both go through mend._survey, run with the caller's
-- rights and write nothing.

-- Not for gateways: it reads every table that its caller can.
create or replace function mend.discover()
returns table (source text, preset text, failed_rows bigint, statement text)
language plpgsql as $$
begin
    return query
    select s.source, s.preset, s.failed_rows, case
        when s.queue is not null then mend._watch_statement(s.queue, s.source, s.arguments, is_folded => false)
        -- A line break in a name would end the comment.
        else '-- ' || translate(
            coalesce('Already followed by queue ' || nullif(array_to_string(s.watched_by, ', '), '') || '.', s.problem),
            e'\n\r', '  ')
    end
    from mend._survey(null, null, null, current_setting('timezone')) s
    where s.is_readable;
end;
$$;

comment on function mend.discover is
'Each table that you can read and that is a known library''s or plainly a job table, with the statement that '
'watches it. For a table of no known library the statement only observes; `scan` can write one that retries. For a '
'table that is already watched or attached, or that pg_mend cannot make out, it is an SQL comment that says so. '
'`failed_rows` is an estimate for a table of over 256 MB, and null where they could not be counted, as in a locked '
'table. It runs with your rights and changes nothing.';

-- Not for gateways: it reads every table that its caller can.
create or replace function mend.scan(
    only_table regclass default null, max_rows integer default 10000, runnable_when text default null
)
returns table (
    source text, preset text, watched_by text[], failed_rows bigint, grouped_rows bigint, causes jsonb, retry boolean,
    notes text[], problem text, statement text
)
language plpgsql as $$
declare
    s record;
begin
    perform mend._require(coalesce(max_rows > 0, false), 'max_rows', max_rows::text, 'at least 1');
    perform mend._require(
        only_table is not null or runnable_when is null, 'only_table', null::text, 'given together with runnable_when');

    for s in select * from mend._survey(only_table, max_rows, runnable_when, current_setting('timezone')) loop
        if only_table is not null and not s.is_readable then
            raise exception 'role % may not read %', quote_ident(current_user), s.source
                using errcode = '42501', hint = 'It takes USAGE on the schema and SELECT on the table.';
        end if;
        return query select
            s.source, s.preset, s.watched_by, s.failed_rows,
            (select coalesce(sum((c ->> 'rows')::bigint), 0)::bigint from jsonb_array_elements(s.causes) c),
            coalesce(s.causes, '[]'), s.retry, s.notes, s.problem,
            case when s.queue is not null then mend._watch_statement(s.queue, s.source, s.arguments, true) end;
    end loop;
end;
$$;

comment on function mend.scan is
'What `discover` finds, or `only_table`, with the newest `max_rows` failed rows of each grouped by cause. '
'`grouped_rows` says how many that was. `causes` is an array, the commonest first, of `fingerprint`, `kind`, '
'`class`, `rows`, `first_at`, `last_at`, `age`, a masked `example` with its `headline`, `error_type` and '
'`http_status`, and the `plan` for the next such failure. `statement` is null if the table is `watched_by` a queue or '
'a `problem` prevents one. For a table of no known library it only observes, unless you give `runnable_when`, the '
'WHERE clause with which your worker picks its rows. It then has the smallest `retry_set` that makes a failed row '
'meet that, and is given too for a table whose one queue only observes it. `notes` says what was assumed or tried, '
'and when counts are estimates. It runs with your rights and changes nothing.';

-- Examines the `chosen` table, or else every table that could hold jobs, and proposes a queue name for each. The time
-- zone is UTC, as in a poll, so that both read a time with no zone alike. `session_zone` is the caller's.
create or replace function mend._survey(chosen regclass, max_rows integer, runnable_when text, session_zone text)
returns table (
    source text, preset text, queue text, watched_by text[], arguments jsonb, retry boolean, failed_rows bigint,
    causes jsonb, notes text[], problem text, is_readable boolean
)
language plpgsql set lock_timeout = '250ms' set timezone = 'UTC' set jit = off as $$
declare
    taken text[];
    sources text[];
    candidate record;
    is_observed boolean;
begin
    select coalesce(array_agg(u.queue), '{}'), array_agg(u.source) into taken, sources from mend._queues_in_use() u;

    for candidate in
        select c.oid::regclass as relation, n.nspname::text as schema_name, c.relname::text as table_name
        from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
        where c.oid = chosen or chosen is null and c.relkind in ('r', 'p') and c.relpersistence <> 't'
            and not starts_with(n.nspname, 'pg_') and n.nspname <> 'information_schema'
            -- The quoted name is that of the real installation, as in _queues_in_use.
            and n.nspname <> 'mend' and n.oid is distinct from to_regnamespace('"mend"')
            and not c.relispartition
            and not exists (
                select from pg_catalog.pg_depend d
                where d.classid = 'pg_catalog.pg_class'::regclass and d.objid = c.oid and d.deptype = 'e')
        order by n.nspname, c.relname
    loop
        source := format('%I.%I', candidate.schema_name, candidate.table_name);
        watched_by := array(select u.name from unnest(taken, sources) u (name, of) where u.of = source order by 1);
        is_observed := cardinality(watched_by) = 1 and mend._only_observes(watched_by[1]);
        select e.* into preset, arguments, retry, failed_rows, causes, notes, problem, is_readable
        from mend._examine(
            candidate.relation, chosen is not null, watched_by <> '{}' and (not is_observed or runnable_when is null),
            max_rows, runnable_when, session_zone) e
        -- It may have been dropped while earlier ones were read.
        where exists (select from pg_catalog.pg_class c where c.oid = candidate.relation);
        continue when not found;

        queue := null;
        if arguments is not null and watched_by = '{}' then
            queue := mend._free_queue_name(candidate.schema_name, candidate.table_name, taken);
            taken := taken || queue;
        elsif is_observed and retry and arguments is not null then
            queue := watched_by[1];
            arguments := arguments || '{"retry": true}';
            notes := notes || format(
                'Queue %s only observes it so far. Arguments that the statement does not name stay as they are.',
                queue);
        elsif is_observed and runnable_when is null and preset is null then
            notes := notes || 'It is only observed. To retry, scan it with runnable_when, the WHERE clause of your '
                'worker''s query.'::text;
        end if;
        return next;
    end loop;
end;
$$;

-- The queues that the caller can see, each with the table that it watches or is attached to, if any.
--
-- Where this release is not installed, the `scan` subcommand runs a copy of this code with the schema renamed. The
-- renaming skips a quoted name, so this function reads the real installation, which may be missing or closed to the
-- caller.
create or replace function mend._queues_in_use() returns table (queue text, source text)
language plpgsql stable as $$
begin
    return query select q.queue, case when q.door = 'table' then q.source end from "mend".queues q;
exception when undefined_table or invalid_schema_name or insufficient_privilege then
    return;
end;
$$;

-- Whether a queue watches its table without retrying. Like mend._queues_in_use, it reads the real installation.
create or replace function mend._only_observes(queue text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from "mend".watches w where w.queue = _only_observes.queue and not w.retry);
exception when undefined_table or invalid_schema_name or insufficient_privilege then
    return false;
end;
$$;

-- For one table: its preset, the arguments of mend.watch for it, and its failures. Returns no row if it is not a job
-- table. A table that `is_chosen` need not look like one. With no `max_rows`, its failed rows are only counted.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._examine(
    relation regclass, is_chosen boolean, is_watched boolean, max_rows integer, runnable_when text, session_zone text
)
returns table (
    preset text, arguments jsonb, retry boolean, failed_rows bigint, causes jsonb, notes text[], problem text,
    is_readable boolean
)
language plpgsql as $$
declare
    library constant record := mend._preset_for(relation, null);
    columns constant jsonb := mend._job_columns(relation);
    t mend._table;
    likelihood text;
    is_shown boolean := true;
    sample record;
begin
    t.source := mend._point_at(null, relation);
    likelihood := mend._job_likelihood((t.source).table_name, columns);
    if num_nonnulls(library.name, likelihood) = 0 and not is_chosen and not is_watched then
        return;
    end if;

    preset := library.name;
    is_readable := has_schema_privilege((t.source).schema_name, 'usage')
        and has_any_column_privilege(relation, 'select');
    problem := case when is_readable then library.problem else format('Role %I may not read it.', current_user) end;
    notes := '{}';
    if is_readable and runnable_when is not null then
        runnable_when := mend._worker_condition(relation, runnable_when);
        -- Its worker's condition describes even a library's table that the preset cannot.
        if problem is not null then
            preset := null;
            problem := null;
        end if;
    end if;

    begin
        -- The worker's condition is code, and could call a function that writes.
        perform set_config('transaction_read_only', 'on', true);
        if problem is null and preset is null then
            select g.* into arguments, notes, problem, is_shown
            from mend._describe_table(t, columns, likelihood, runnable_when, session_zone) g;
            -- A guess has no bearing on a table that has been described already.
            if is_watched then
                notes := '{}';
                problem := null;
            end if;
        elsif problem is null then
            arguments := '{}';
            notes := array_remove(array[library.note, case when runnable_when is not null
                then 'The preset knows its worker, so runnable_when is not needed.' end], null);
            if not is_watched and (library.settings -> 'retry') is distinct from 'false'
                and not has_any_column_privilege(relation, 'update')
            then
                arguments := '{"retry": false}';
                notes := notes || format('It is only observed, because role %I may not update it.', current_user);
            end if;
        end if;

        if arguments is not null then
            t.watch := (mend._amend_watch(null, relation, null, arguments, null)).watch;
            t := mend._table_of(t);
            -- A watched table is examined by its preset or a guess, since its stored expressions are another login's
            -- code. Its queue may have any policy, so `retry` is null and no plan is given.
            retry := case when not is_watched then (t.watch).retry end;
            t.watch := jsonb_populate_record(t.watch, jsonb_build_object('retry', retry));

            sample := mend._sample_of(relation, t.is_failed);
            perform 'pragma:disable:security_warnings';
            execute format('select count(*) / $1 from %s where %s', sample.item, t.is_failed)
            into failed_rows using coalesce(sample.share, 1);
            notes := notes || array_remove(array[
                mend._sample_note(relation, sample.item, sample.share),
                case when row_security_active(relation)
                    then format('Row security may hide some of its rows from role %I.', current_user) end], null);
            if max_rows is not null then
                causes := case when failed_rows = 0 then '[]' else mend._causes_in(t, sample.item, coalesce(
                    (t.watch).failed_since,
                    (select quote_ident(c) from unnest(array[columns ->> 'ended', columns ->> 'touched_at']) c
                        where mend._is_time(relation, c) and (c = columns ->> 'touched_at' or columns ? 'status')
                        limit 1)
                ), max_rows) end;
            end if;
        end if;
        -- Rolling the block back releases its lock on the table. Otherwise a migration could wait for that lock until
        -- every table had been examined.
        raise sqlstate 'MN000';
    exception
        when sqlstate 'MN000' then
            null;
        when lock_not_available then
            problem := 'Another transaction has it locked. Try again later.';
        when others then
            problem := format('It could not be read as a job table%s: %s.',
                case when runnable_when is not null then ' with this runnable_when' end, mend._clean(sqlerrm, 1000));
            arguments := null;
    end;
    if is_shown or is_chosen or is_watched or likelihood <> 'possible' then
        return next;
    end if;
end;
$$;

-- The arguments of mend.watch for a table of no known library, or else the `problem` that prevents any. They retry only
-- if the worker's condition is given and a change to a failed row is found that meets it. `is_shown` says that the
-- table's rows or constraints show failures.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._describe_table(
    t mend._table, columns jsonb, likelihood text, runnable_when text, session_zone text,
    out arguments jsonb, out notes text[], out problem text, out is_shown boolean
)
language plpgsql as $$
declare
    relation constant regclass := mend._relation(t.source);
    zone constant text := mend._writers_zone(relation, columns, runnable_when, session_zone);
    worker constant text := mend._in_zone(relation, runnable_when, zone);
    guess constant jsonb := mend._guess_watch(relation, columns, likelihood, worker);
    failed_when constant text := guess #>> '{arguments,failed_when}';
    needs_zone constant boolean := mend._needs_zone(relation, runnable_when) or mend._needs_zone(relation, failed_when);
    broker constant text := mend._broker_column(relation);
    unique_key record;
    requeue record;
    risk text := guess ->> 'risk';
begin
    is_shown := coalesce(guess -> 'is_shown' = 'true', false);
    notes := array(select jsonb_array_elements_text(guess -> 'notes'));
    select i.indisprimary, string_agg(quote_ident(a.attname), ', ' order by k.place) as key into unique_key
    from pg_catalog.pg_index i
    cross join unnest((i.indkey::smallint[])[0:i.indnkeyatts - 1]) with ordinality k (attnum, place)
    join pg_catalog.pg_attribute a on (a.attrelid, a.attnum) = (i.indrelid, k.attnum)
    where i.indrelid = relation and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null
    group by i.indexrelid, i.indisprimary
    having bool_and(a.attnotnull)
    order by i.indisprimary desc, i.indexrelid limit 1;

    problem := coalesce(mend._case_problem(relation, worker, columns ->> 'status', guess -> 'statuses'), case
        when failed_when is null then 'Nothing in it shows which rows have failed. If it is a job table, ' || case
            when runnable_when is null and columns ? 'attempts' then 'scan it with runnable_when, the WHERE clause '
                'of your worker''s query, or ' else '' end || 'describe it to mend.watch with failed_when.'
        when unique_key.key is null and mend._column_type(relation, 'id') is null then format(
            'Nothing tells its rows apart. Describe it to mend.watch with key_from, and failed_when => %s.',
            mend._literal(failed_when, null))
    end);
    if problem is not null then
        notes := mend._findings(columns, guess -> 'statuses');
        return;
    end if;

    arguments := jsonb_strip_nulls(guess -> 'arguments' || jsonb_build_object(
        'key_from', case when not unique_key.indisprimary then unique_key.key end,
        'failed_when', mend._in_zone(relation, failed_when, zone), 'runnable_when', worker, 'retry', false));
    notes := notes || case when needs_zone and zone is not null then format(
        'Its times have no zone, and are taken to be in %s. If they are not, name the zone in runnable_when, as in '
        'now() at time zone ''Europe/Berlin''.', zone) end;
    risk := case
        when runnable_when is null then 'nothing shows which rows a worker takes. To retry, scan it with '
            'runnable_when, the WHERE clause of your worker''s query'
        when unique_key.key is null and mend._is_local(relation) then 'no unique index tells its rows apart'
        when needs_zone and zone is null then 'its times have no zone, and its rows fit neither this session''s nor '
            'UTC. Name the zone in runnable_when, as in now() at time zone ''Europe/Berlin'''
        else risk
    end;
    if risk is null then
        t.watch := (mend._amend_watch(null, relation, null, arguments, null)).watch;
        requeue := mend._guess_retry(mend._table_of(t), guess -> 'columns', guess);
        risk := requeue.risk;
        if risk is null then
            -- The observing statement may have been run first, and watch keeps what a later call does not name.
            arguments := arguments || requeue.arguments || '{"retry": true}';
            arguments := jsonb_strip_nulls(arguments || jsonb_build_object('reset', (
                select array_agg(a.key order by a.key)::text
                from jsonb_object_keys(mend._guess_watch(relation, columns, likelihood, null) -> 'arguments') a (key)
                where not arguments ? a.key)));
            notes := notes || requeue.notes || case when not has_any_column_privilege(relation, 'update')
                then format('Role %I may not update it, so run the statement as one that may.', current_user) end;
        end if;
    end if;
    notes := array_remove(notes || ('It is only observed, because ' || risk || '.') || case
        when broker is not null then format('Column %I suggests that its jobs probably run from a broker. %s', broker,
            case when risk is null then 'If so, only observe it: no worker would take a row that retry_set has changed.'
                else 'If so, no update of a row can run one again.' end)
    end, null);
end;
$$;

-- What was made of a table's columns and statuses, in sentences, for a person who has to describe the rest.
create or replace function mend._findings(columns jsonb, statuses jsonb) returns text[]
language sql stable as $$
    select array_remove(array[
        coalesce((
            select 'Columns found: ' || string_agg(format('%I (%s)', c.value, replace(c.key, '_', ' ')), ', ') || '.'
            from jsonb_each_text(columns - '{roles,other,amount,remark,holder,touched_at}'::text[]) as c
        ), 'No column looks like a status, an error or a count of attempts.'),
        (
            select 'Statuses found: ' || string_agg(format(
                '%s (%s)', mend._literal(s.spelling, null),
                concat_ws(', ', s.meaning, mend._pluralize(s.n, 'row', 'rows'))
            ), ', ') || '.'
            from (select x.* from mend._statuses_in(statuses) as x order by x.n desc, x.spelling limit 10) as s
        )
    ], null);
$$;
