-- Guesses the arguments of `mend.watch` for a job table that belongs to no known library. mend._job_columns gives
-- columns their roles by name and type, mend._job_likelihood judges from those whether the table holds jobs, and
-- mend._guess_watch writes the expressions. discover.sql calls all three. A wrong retry could repeat something like a
-- payment, so wherever a guess is unsure it returns a `risk`, and the table is only observed.

-- Arguments of watch for a table of no known library, or null if nothing in it says that a row has failed.
-- `risk` says why a retry might do harm, and `note` what had to be assumed.
create or replace function mend._guess_watch(
    relation regclass, columns jsonb, is_certain boolean, out arguments jsonb, out risk text, out note text
)
language plpgsql stable as $$
declare
    named constant jsonb := (
        select jsonb_object_agg(c.key, quote_ident(c.value)) from jsonb_each_text(columns - 'cleared') c);
    unique_key record;
begin
    if columns ? 'status' then
        select g.* into arguments, risk, note
        from mend._guess_from_status(relation, columns, is_certain and not columns ? 'failed_at') g;
    end if;
    if arguments is null and columns ? 'failed_at' then
        arguments := jsonb_build_object(
            'failed_when', (named ->> 'failed_at') || ' is not null',
            'done_when', coalesce(
                (named ->> 'succeeded_at') || ' is not null',
                (named ->> 'ended_at') || ' is not null and ' || (named ->> 'failed_at') || ' is null'));
        if columns ? 'status' or arguments ->> 'done_when' is null
            or not (columns -> 'cleared') ? (columns ->> 'failed_at')
        then
            risk := 'it is not plain what makes a job run again';
        end if;
    elsif arguments is null then
        return;
    end if;

    select i.indisprimary, string_agg(quote_ident(a.attname), ', ' order by k.place) as key into unique_key
    from pg_catalog.pg_index i
    cross join unnest((i.indkey::smallint[])[0:i.indnkeyatts - 1]) with ordinality k (attnum, place)
    join pg_catalog.pg_attribute a on (a.attrelid, a.attnum) = (i.indrelid, k.attnum)
    where i.indrelid = relation and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null
    group by i.indexrelid, i.indisprimary
    having bool_and(a.attnotnull)
    order by i.indisprimary desc, i.indexrelid limit 1;
    if not found then
        risk := coalesce(risk, 'no unique index tells its rows apart');
    end if;

    arguments := jsonb_strip_nulls(arguments || jsonb_build_object(
        'key_from', case when not unique_key.indisprimary then unique_key.key end,
        'failed_since', named ->> 'failed_at',
        'error_from', coalesce(named ->> 'error', named ->> 'reason'),
        'error_type_from', named ->> 'error_type',
        'http_status_from', named ->> 'http_status',
        'traceback_from', named ->> 'traceback',
        'kind_from', named ->> 'kind',
        'retry_set', case when risk is null then concat_ws(', ',
            arguments ->> 'retry_set',
            (select string_agg(format('%I = null', c), ', ') from jsonb_array_elements_text(columns -> 'cleared') c),
            -- A worker may pass over a row whose attempts are used up, so it gets one more.
            case
                when columns ?& '{attempts,max_attempts}'
                    then format('%1$s = greatest(%1$s, %2$s + 1)', named ->> 'max_attempts', named ->> 'attempts')
                when columns ? 'attempts' then format('%1$s = greatest(%1$s - 1, 0)', named ->> 'attempts')
            end)
        end));
    if not is_certain then
        risk := coalesce(risk, 'its rows may not be jobs that are safe to run again');
    end if;
end;
$$;

-- Arguments of watch for a table with a status column, or null if none of its statuses is a failure.
-- `risk` says why a retry might do harm, and `note` what had to be assumed.
create or replace function mend._guess_from_status(
    relation regclass, columns jsonb, is_certain boolean, out arguments jsonb, out risk text, out note text
)
language plpgsql stable as $$
declare
    status constant text := quote_ident(columns ->> 'status');
    -- A domain over an enum cannot be compared with a literal.
    compared constant text := status || coalesce((
        select '::text' from pg_catalog.pg_attribute a join pg_catalog.pg_type t on t.oid = a.atttypid
        where a.attrelid = relation and a.attname = columns ->> 'status' and t.typtype = 'd' and t.typcategory = 'E'
    ), '');
    tests jsonb;
    s record;
    failed_when text;
begin
    with statuses as materialized (select * from mend._statuses_in(relation, columns ->> 'status')),
    meanings as (
        select
            m.meaning,
            format(case count(*) when 1 then '%s = %s' else '%s in (%s)' end,
                compared, string_agg(quote_literal(m.spelling), ', ')) as test
        from statuses x
        -- If a table counts attempts and has a status for giving up, its "failed" means that the application will try
        -- again.
        cross join lateral (values (x.spelling, case
            when x.meaning = 'dead' then 'failed'
            when x.meaning = 'failed' and columns ? 'attempts' and exists (select from statuses where meaning = 'dead')
                then 'retrying'
            else x.meaning
        end)) m (spelling, meaning)
        where x.meaning is not null
        group by m.meaning
    )
    select
        (select coalesce(jsonb_object_agg(meaning, test), '{}') from meanings) as tests,
        coalesce(bool_or(is_listed), false) as is_closed,
        string_agg(quote_literal(spelling), ', ') filter (where meaning is null) as unknown,
        coalesce(
            min(spelling) filter (where meaning = 'waiting' and is_default),
            case when count(*) filter (where meaning = 'waiting') = 1
                then min(spelling) filter (where meaning = 'waiting') end) as waiting
    into s from statuses;
    tests := s.tests;

    failed_when := tests ->> 'failed';
    if failed_when is null and is_certain and not s.is_closed and s.unknown is null then
        failed_when := format($sql$lower(%s) in ('failed', 'error')$sql$, status);
        note := 'No row has failed yet, so the words in failed_when are a guess.';
    elsif failed_when is null then
        return;
    end if;

    arguments := jsonb_build_object(
        'failed_when', failed_when, 'done_when', tests ->> 'done', 'cancelled_when', tests ->> 'cancelled',
        'retry_set', status || ' = ' || quote_literal(s.waiting));
    if s.waiting is null then
        risk := 'it is not plain which status makes a job run again';
    elsif tests ? 'retrying' then
        note := 'Only rows that the application has given up on count. Its own retries are left to it.';
    end if;

    if tests ? 'done' then
        return;
    elsif s.unknown is not null then
        risk := coalesce(risk, 'it is not plain which status means success');
    elsif s.is_closed then
        -- With no status for success, a job that succeeds can only be deleted.
        arguments := arguments || '{"deleted_means": "done"}';
    else
        arguments := arguments || jsonb_build_object(
            'done_when', format($sql$lower(%s) in ('done', 'completed', 'succeeded')$sql$, status));
        note := case when note is null or tests ? 'failed'
            then concat_ws(' ', note, 'No row has succeeded yet, so the words in done_when are a guess.')
            else 'No row has ended yet, so the words in failed_when and done_when are a guess.' end;
    end if;
end;
$$;

-- The statuses that a column holds or allows, as it spells them, and what each means if it is a common word:
-- `failed`, `dead`, `waiting`, `running`, `done` or `cancelled`. `is_listed` says that its type or a CHECK names it.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._statuses_in(relation regclass, column_name text)
returns table (spelling text, meaning text, is_default boolean, is_listed boolean)
language plpgsql stable as $$
declare
    a pg_catalog.pg_attribute;
    listed text[];
    in_rows text[];
    by_default text;
begin
    select * into strict a from pg_catalog.pg_attribute s where s.attrelid = relation and s.attname = column_name;
    listed := array(
        select e.enumlabel::text
        from pg_catalog.pg_type t join pg_catalog.pg_enum e on e.enumtypid in (t.oid, t.typbasetype)
        where t.oid = a.atttypid);
    if listed = '{}' then
        listed := array(
            select string_to_table(btrim(m[1], '{}'), ',')
            from pg_catalog.pg_constraint c
            cross join pg_get_expr(c.conbin, c.conrelid) as rule
            cross join regexp_matches(rule, '''((?:[^'']|'''')*)''', 'g') m
            where c.contype = 'c' and rule ~ ' = '
                and (c.conrelid = relation and c.conkey = array[a.attnum] or c.contypid = a.atttypid));
        -- A regclass prints itself quoted.
        perform 'pragma:disable:security_warnings';
        execute format(
            'select array(select distinct %1$I::text collate "C" from %2$s where octet_length(%1$I) <= 40 limit 1000)',
            column_name, relation)
        into in_rows;
    end if;
    select substring(pg_get_expr(d.adbin, d.adrelid) from '^''([^'']*)''::') into by_default
    from pg_catalog.pg_attrdef d where (d.adrelid, d.adnum) = (relation, a.attnum);

    return query
    select s.word, k.means, s.word is not distinct from by_default, s.word = any (listed)
    from (select distinct unnest(listed || in_rows || by_default)) s (word)
    left join (
        values
        ('failed', 'failed failure fail error errored timedout timeout crashed'),
        ('dead', 'dead deadletter deadlettered discarded exhausted gaveup givenup permanentlyfailed failedpermanently'),
        ('waiting', 'pending queued enqueued new ready waiting todo available created unsent unprocessed'),
        ('running', 'running processing inprogress active started working executing sending locked claimed '
            'retry retrying scheduled'),
        ('done', 'done completed complete succeeded success successful finished processed sent delivered published ok'),
        ('cancelled', 'cancelled canceled aborted skipped')
    ) k (means, words) on translate(lower(s.word collate "C"), '_- ', '') = any (string_to_array(k.words, ' '))
    where s.word is not null
    order by s.word collate "C";
end;
$$;

-- The columns of a table whose names and types say what they are for, as {"role": "column"}. Of several with one
-- role, the first in its list counts. `cleared` lists the columns that a requeue must set to null.
-- It reads only the catalogs, so a locked table does not block it.
create or replace function mend._job_columns(relation regclass) returns jsonb
language plpgsql stable as $$
begin
    return (
        with roles (role, categories, names) as (
            values
            ('status', 'SE', 'status state jobstatus jobstate taskstatus taskstate runstatus runstate '
                'processingstatus processingstate deliverystatus queuestatus'),
            ('error', 'SU', 'lasterror errormessage lasterrormessage errormsg error errortext errordetail '
                'errordetails lastexception exception errmsg err errors'),
            -- Payments and orders have these too, so they are no sign of a job.
            ('reason', 'S', 'failurereason failuremessage failreason failedreason'),
            ('error_type', 'SE', 'errortype errorclass exceptionclass exceptiontype'),
            ('http_status', 'N', 'httpstatus lasthttpstatus responsestatus responsecode'),
            ('traceback', 'S', 'traceback stacktrace backtrace'),
            ('kind', 'SE', 'kind jobtype jobkind jobclass tasktype taskname jobname handler type eventtype topic'),
            ('payload', 'SU', 'payload args arguments kwargs params'),
            ('attempts', 'N', 'attempts attempt attemptcount numattempts tries retries retrycount numretries'),
            ('max_attempts', 'N', 'maxattempts maxtries maxretries retrylimit'),
            ('lock', 'SDNU', 'lockedby lockedat lockeduntil claimedby claimedat workerid leaseduntil leaseexpiresat'),
            ('due_at', 'D', 'runat runafter nextrunat nextattemptat nextretryat retryat availableat scheduledat'),
            ('failed_at', 'D', 'gaveupat deadat deadletteredat discardedat failedat failedon erroredat'),
            ('succeeded_at', 'D', 'succeededat sentat deliveredat publishedat'),
            -- A job that fails may have one of these too.
            ('ended_at', 'D', 'completedat finishedat processedat doneat endedat'),
            ('touched_at', 'D', 'lastattemptat attemptedat updatedat modifiedat startedat createdat insertedat')
        ),
        matches as (
            select r.role, a.attname::text as name, w.place, not a.attnotnull and a.attgenerated = '' as may_clear
            from pg_catalog.pg_attribute a
            join pg_catalog.pg_type t on t.oid = a.atttypid
            join (roles r cross join string_to_table(r.names, ' ') with ordinality w (word, place))
                on w.word = replace(lower(a.attname::text collate "C"), '_', '')
            where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
                and strpos(r.categories, t.typcategory::text) > 0
        )
        -- jsonb_object_agg keeps the last value for a key, so the preferred name is sorted last.
        select coalesce(jsonb_object_agg(m.role, m.name order by m.place desc), '{}') || jsonb_build_object(
            'cleared', coalesce(jsonb_agg(m.name order by m.role, m.place)
                filter (where m.may_clear and m.role in ('lock', 'failed_at', 'ended_at')), '[]'))
        from matches m
    );
end;
$$;

-- How much a table's name and columns say that it holds jobs: `certain`, `likely`, or null for an ordinary table.
-- Only a table that is certain is ever offered a retry: requeuing a failed payment could charge it again.
create or replace function mend._job_likelihood(table_name text, columns jsonb) returns text
language plpgsql immutable as $$
declare
    words constant text[] := regexp_split_to_array(
        lower(regexp_replace(table_name collate "C", '([a-z])([A-Z])', e'\\1 \\2', 'g')), '[^a-z]+');
    last_word constant text := (array_remove(words, ''))[cardinality(array_remove(words, ''))];
    is_named constant boolean := last_word = any ('{job,jobs,task,tasks,queue,outbox,inbox}')
        or words && '{queue,outbox}';
    job_signs constant bigint := (
        select count(*) from unnest('{attempts,lock,due_at,payload}'::text[]) r where columns ? r);
begin
    -- A record of past jobs, or a copy, has the columns of a job table and no worker.
    if last_word = any ('{archive,archived,history,log,logs,audit,backup,bak,old,copy,statistics,stats}')
        or words && '{archived}'
        or not (columns ? 'status' or columns ? 'failed_at' and columns ?| '{error,reason}')
    then
        return null;
    end if;
    return case
        when words && '{failed,dead}' and (is_named or columns ? 'error') then 'likely'
        when is_named and (columns ?| '{error,reason}' or job_signs > 0) then 'certain'
        when columns ?& '{lock,error,attempts,payload}' then 'certain'
        when is_named or columns ? 'error' or job_signs > 1 then 'likely'
    end;
end;
$$;
