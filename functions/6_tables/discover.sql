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

-- The call of watch with these arguments: on one line, or folded to fit in 80 columns.
create or replace function mend._watch_statement(queue text, source text, arguments jsonb, is_folded boolean)
returns text
language plpgsql stable as $$
declare
    in_order constant text[] := array[
        'key_from', 'only_when', 'failed_when', 'done_when', 'cancelled_when', 'deleted_means', 'failed_since',
        'error_from', 'error_type_from', 'http_status_from', 'traceback_from', 'kind_from', 'runnable_when',
        'retry_set', 'retry', 'reset'];
    margin constant text := case when is_folded then repeat(' ', 8) end;
    names constant text[] := array[mend._literal(queue, margin), mend._literal(source, margin)];
    rest constant text[] := array(
        select a.key || ' => ' || case when a.key = 'retry' then a.value else mend._code_literal(a.value, margin) end
        from jsonb_each_text(arguments) a order by array_position(in_order, a.key));
    head text := array_to_string(names, ', ');
begin
    if is_folded and octet_length(head) > 56 then
        head := e'\n    ' || array_to_string(names, e',\n    ');
    end if;
    return format(
        'select mend.watch(%s);', array_to_string(head || rest, case when is_folded then e',\n    ' else ', ' end));
end;
$$;

-- A literal that holds a piece of SQL. With a `margin`, a long one goes on over further lines. It is broken before an
-- AND or OR or after a comma, and never inside a string or a name of its own.
create or replace function mend._code_literal(code text, margin text) returns text
language plpgsql stable as $$
declare
    max_width constant integer := 50;
    tokens constant text[] := mend._sql_tokens(code);
    clauses text[] := array[''];
    lines text[] := array[''];
    clause text;
    depth integer := 0;
begin
    -- Inside dollar quotes nothing can be escaped.
    if margin is null or octet_length(code) <= max_width or code like '%$%'
        or starts_with(mend._literal(code, null), 'e')
    then
        return mend._literal(code, null);
    end if;
    for i in 1 .. cardinality(tokens) loop
        depth := depth + (tokens[i] = '(')::integer - (tokens[i] = ')')::integer;
        if tokens[i] = ' ' and (tokens[i - 1] = ',' and depth = 0 or lower(tokens[i + 1]) in ('and', 'or')) then
            clauses := clauses || ''::text;
        end if;
        clauses[cardinality(clauses)] := clauses[cardinality(clauses)] || tokens[i];
    end loop;
    foreach clause in array clauses loop
        if lines[cardinality(lines)] <> '' and octet_length(lines[cardinality(lines)] || clause) > max_width then
            lines := lines || ltrim(clause);
        else
            lines[cardinality(lines)] := lines[cardinality(lines)] || clause;
        end if;
    end loop;
    return repeat('$', 2) || array_to_string(lines, e'\n' || margin) || repeat('$', 2);
end;
$$;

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

    problem := mend._case_problem(relation, worker, columns ->> 'status', guess -> 'statuses');
    if problem is not null then
        notes := mend._findings(columns, guess -> 'statuses');
        return;
    elsif failed_when is null then
        notes := mend._findings(columns, guess -> 'statuses');
        problem := 'Nothing in it shows which rows have failed. If it is a job table, ' || case
            when runnable_when is null and columns ? 'attempts' then 'scan it with runnable_when, the WHERE clause '
                'of your worker''s query, or ' else '' end || 'describe it to mend.watch with failed_when.';
        return;
    elsif unique_key.key is null and mend._column_type(relation, 'id') is null then
        notes := mend._findings(columns, guess -> 'statuses');
        problem := format(
            'Nothing tells its rows apart. Describe it to mend.watch with key_from, and failed_when => %s.',
            mend._literal(failed_when, null));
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

-- A table's newest failed rows, grouped as their incidents would be, the commonest cause first.
-- `item` is the table or a sample of it. `failed_at` is SQL for the time of a failure, or for the nearest thing to it
-- that the table has.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._causes_in(t mend._table, item text, failed_at text, max_rows integer) returns jsonb
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    causes jsonb;
begin
    -- Each piece of SQL comes quoted from the function that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        with newest as materialized (
            select %3$s as at, nullif(%4$s, '') as message, nullif(%5$s, '') as error_type,
                substring(%6$s from '^ *([0-9]{3}) *$')::integer as http_status, %7$s as kind
            from %1$s where %2$s order by 1 desc nulls last limit $1
        ),
        -- The cost of masking grows with the length of the text, so fewer rows are grouped if their errors are long.
        affordable as (
            select * from (
                select *, sum(least(coalesce(octet_length(message), 0), 32768))
                    over (order by at desc nulls last rows unbounded preceding) as bytes
                from newest
            ) n where bytes <= greatest($1 * 200::bigint, 1000000)
        ),
        stored as materialized (
            select mend._clean_message(message) as message, mend._clean(error_type, 200) as error_type, http_status,
                kind, count(*) as n, min(at) as first_at, max(at) as last_at
            from affordable group by affordable.message, affordable.error_type, http_status, kind
        ),
        causes as (
            select distinct on (fingerprint, kind) fingerprint, kind, message, error_type, http_status,
                sum(n) over cause as n, min(first_at) over cause as first_at, max(last_at) over cause as last_at
            from stored cross join mend.fingerprint(message, error_type, null, http_status) as fingerprint
            window cause as (partition by fingerprint, kind)
            order by fingerprint, kind, stored.last_at desc nulls last, message
        ),
        classed as materialized (
            select *, mend._headline(message, error_type) as headline,
                coalesce((mend._builtin_rule(message, error_type, null, http_status)).class, 'unknown') as class
            from causes
        ),
        plans as materialized (
            select class, case when $2 is not null then mend._plan_for(class, $2) end as plan from classed group by 1
        )
        select coalesce(jsonb_agg(jsonb_build_object(
            'fingerprint', fingerprint, 'kind', kind, 'class', class, 'rows', n, 'first_at', first_at,
            'last_at', last_at, 'example', message, 'error_type', error_type, 'http_status', http_status, 'plan', plan,
            'headline', headline,
            'age', case when isfinite(first_at) and isfinite(last_at) then concat_ws(' to ',
                nullif(mend._in_words($3 - last_at), mend._in_words($3 - first_at)), mend._in_words($3 - first_at)) end
        ) order by n desc, last_at desc nulls last, kind, message), '[]')
        from classed join plans using (class)
        $sql$,
        item, t.is_failed, mend._expression(failed_at, 'timestamptz'), mend._expression(w.error_from, 'text'),
        mend._expression(w.error_type_from, 'text'), mend._expression(w.http_status_from, 'text'),
        mend._name_from(w.kind_from))
    into causes using max_rows, w.retry, mend.now();
    return causes;
end;
$$;

-- What a newly watched table's queue does about a failure of this class, in words.
create or replace function mend._plan_for(class text, retry boolean) returns text
language plpgsql stable as $$
declare
    p constant mend.policy := mend._policy_for(
        jsonb_populate_record(null::mend._queue, '{"kind": "table"}'), null, class, null, null);
    waits constant text[] := array(
        select mend._in_words(mend._wait(p, n)) from generate_series(1, p.max_attempts - 1) n);
begin
    return case
        when not retry or p.max_attempts = 1 then 'straight to an incident'
        when class in ('auth', 'quota') then format('an incident, and a retry every %s', waits[1])
        when not p.spends_attempt then format('back off and retry for up to %s', mend._in_words(p.max_age))
        else format('retry in %s, then incident', array_to_string(waits, ', '))
    end;
end;
$$;

-- A name for a table's queue that is easy to type and is not among those `taken`.
create or replace function mend._free_queue_name(schema_name text, table_name text, taken text[]) returns text
language plpgsql immutable as $$
declare
    stem constant text := coalesce(nullif(btrim(regexp_replace(
        concat_ws('_', nullif(schema_name, 'public'), table_name) collate "C",
        '[[:punct:][:space:][:cntrl:]]+', '_', 'g'), '_'), ''), 'jobs');
    name text := stem;
    n integer := 1;
begin
    while name = any (taken) loop
        n := n + 1;
        name := stem || '_' || n;
    end loop;
    return name;
end;
$$;
