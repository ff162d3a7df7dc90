-- What the catalogs alone say of a table that belongs to no known library: what each column is for, and how likely the
-- table is to hold jobs. Nothing here reads the table, so a locked one does not block it.

-- The columns whose names and types say what they are for, as {"role": "column"}. Of several with one role, the one
-- that matches the earliest pattern counts. `roles` has them all, as {"column": "role"}.
create or replace function mend._job_columns(relation regclass) returns jsonb
language plpgsql stable as $$
begin
    return (
        -- A column takes the role of the first pattern that it matches. The letters are pg_type's categories, with J
        -- for JSON. A role with `if_nullable` is shown by the column's being set.
        with patterns (place, role, categories, if_nullable, pattern) as (
            values
            (1, 'http_status', 'N', false, '^(last_?)?((http|response)_?(status|code|status_?code)|status_?code)$'),
            (2, 'status', 'SEN', false, '^(job|task|run|queue|process(ing)?|delivery|send|execution)_?stat(us|e)$'),
            (3, 'status', 'SEN', false, '^status$'),
            (4, 'status', 'SEN', false, '^(current_?)?state$'),
            (5, 'status', 'SEN', false, '^(?!prev|old|http|response)(.*status|(.*_)?state)(_?name)?$'),
            (6, 'status', 'SEN', false, '^((job|task)_?)?stat(us|e)_?(id|code|cd)$|^(stage|phase|outcome|estado)$'),
            (7, 'other', 'N', false, 'delay|interval|backoff|timeout|duration|(^|_)(sec|seconds|ms|minutes)$'),
            (8, 'max_attempts', 'N', false,
                '(max|limit|allowed).*(attempt|tries|try|fail)|(attempt|tries|try).*(max|limit|allowed)'),
            (9, 'attempts_left', 'N', false, '(attempts|tries)_?(left|remaining)|remaining_?(attempts|(re)?tries)'),
            (10, 'attempts', 'N', false, '^(?!.*_(id|at|after|of)$).*(attempt|(^|_|re|num)(tries|try))'),
            (11, 'attempts', 'N', false, '(fail(ure|ed)?|error|receive|delivery|dequeue|run)_?(count|cnt)$'
                '|failures$|^(num_?)?(fails|errors|executions)$|^read_ct$'),
            (12, 'error_type', 'SE', false, '(error|exception|exc|failure)_?(type|class|name|kind)$'),
            (13, 'traceback', 'S', false, 'traceback|stack|backtrace|trace$|^exc_?info$'),
            (14, 'error', 'SJA', false, '^(last_?)?(error|err|exception|exc)(_?(message|msg|text))?$'),
            (15, 'error', 'SJA', false, '^(?!.*(code|_id|_url|_at|_by|^on_.*)$).*(error|exception|(^|_)err(_|$))'),
            -- Payments and orders have these too, so they are no sign of a job.
            (16, 'reason', 'SJ', false, '(fail(ure|ed)?|dead(_?letter)?)_?(reason|message|msg|cause|details?|info)'
                '|^(last_?)?failure$'),
            (17, 'reason', 'SE', false, '(error|failure)_?code$'),
            (18, 'kind', 'SE', false, '^(kind|(job|task)_?(type|kind|class|name)|handler)$'),
            (19, 'kind', 'SE', false, '^(type|event_?type|topic)$'),
            (20, 'payload', 'SJAU', false, 'payload|^(args|arguments|kwargs|params|parameters)$'),
            (21, 'remark', 'SJA', false,
                '(^|_)(message|msg|reason|result|response|output|details?|notes?|remarks?|logs?|info)(_|$)'),
            (22, 'amount', 'SN', false, '(^|_)(amount|price|currency|subtotal)(_|$)|^total$'),
            (23, 'lease', 'D', false, '(lock|lease|claim|reserv).*(until|till|expir)|visib|^vt$'),
            (24, 'lock', 'D', true, '(^|_)(lock|lease|claim|reserved|picked|taken|acquired|fetched)'),
            (25, 'lock', 'SNU', true,
                '^(locked|leased|claimed|reserved|picked|taken)_?by|^(lock|lease|claim)_|^worker_?id$'),
            (26, 'lock', 'B', false, '^(is_?)?(locked|claimed|picked|taken|running|processing|in_?progress)$'),
            (27, 'started_at', 'D', true, 'heartbeat|start|^processing'),
            (28, 'due_at', 'D', false, '^(?!last)(.*_)?(next|retry|schedul|availab|due|not_?before|eta$|delay)'
                '|^(earliest_?)?(run|process|execute|execution|send|deliver|perform|attempt)_?(at|after|time)$'),
            (29, 'failed_at', 'D', false, 'gave_?up|given_?up|dead(?!line)|discarded|abandoned|poison'),
            (30, 'failed_at', 'D', false, '^(?!last|first).*(fail|error)'),
            (31, 'failed_flag', 'B', false,
                '^((is|has)_?)?(permanently_?)?(failed|error|errored|dead(_?letter(ed)?)?|poison(ed)?|gave_?up)$'),
            (32, 'outcome', 'B', false, '^((is|was)_?)?(success(ful)?|succeeded|ok)$'),
            (33, 'succeeded', 'DB', true, '^((is|date)_?)?(succeeded|sent|delivered|published|dispatched|synced)'),
            -- A job that fails may have one of these too.
            (34, 'ended', 'DB', true,
                '^((is|date|time)_?)?(complet|finish|processed|done|end(ed|_)|handled|executed|stopped|resolved)'),
            (35, 'touched_at', 'D', false, '^last_?(attempt|fail|error|tr[iy]|run)|attempted'),
            (36, 'touched_at', 'D', false, 'updated|modified'),
            (37, 'touched_at', 'D', false, 'created|inserted|queued|occurred|^timestamp$'),
            -- This may be a lock or only a record, so it matters only if the worker's condition tests it.
            (38, 'holder', 'SNU', true, '(^|_)(worker|handler|runner|consumer|processor|executor|node|host)')
        ),
        matches as (
            select distinct on (c.name) c.name, c.place as column_place, p.role, p.place
            from mend._columns_of(relation) c
            join patterns p on mend._snake_case(c.name) ~ p.pattern and strpos(p.categories, c.category) > 0
                and (c.is_nullable or c.category = 'B' or not p.if_nullable)
            order by c.name, p.place
        )
        -- jsonb_object_agg keeps the last value for a key, so the preferred column is sorted last.
        select coalesce(jsonb_object_agg(m.role, m.name order by m.place desc, m.column_place desc), '{}')
            || jsonb_build_object('roles', coalesce(jsonb_object_agg(m.name, m.role), '{}'))
        from matches m
    );
end;
$$;

-- How much a table's name and columns say that it holds jobs:
--
--   likely    It is listed even before anything in it has failed.
--   possible  It is listed if its statuses or rows show a failure.
--   dead      It holds only jobs that have failed.
--   null      It is an ordinary table, or a record of past jobs, and is examined only when it is asked for by name.
create or replace function mend._job_likelihood(table_name text, columns jsonb) returns text
language plpgsql immutable as $$
declare
    name constant text := mend._snake_case(table_name);
    is_named constant boolean := name ~ '(job|task|inbox)s?[^a-z]*$|queue|outbox';
    job_signs constant bigint := (
        select count(*) from unnest('{attempts,attempts_left,lock,lease,due_at,payload}'::text[]) r where columns ? r);
begin
    return case
        when name ~ '(^|[^a-z])(archived|(archive|audit|backup|bak|old|copy|statistics|stats)[^a-z]*$)' then null
        when name ~ '(^|[^a-z])(history|logs?|attempts|results)[^a-z]*$' and not columns ?| '{lock,lease,due_at}'
            then null
        when name ~ '(^|[^a-z])(failed|dead|deadletters?|dlq|poison)([^a-z]|$)'
            and (is_named or columns ?| '{error,reason,payload}') then 'dead'
        when not columns ?| '{status,attempts,attempts_left,failed_at,failed_flag,error}'
            and not (is_named and columns ?| '{outcome,reason}' or columns ?& '{outcome,ended}') then null
        when is_named and (columns ?| '{error,reason}' or job_signs > 0) then 'likely'
        when mend._is_about_money(table_name, columns) and job_signs = 0 and not is_named then null
        when job_signs > 1 and columns ? 'error' then 'likely'
        when columns ? 'status' or columns ?& '{outcome,ended}'
            or job_signs > 0 and columns ?| '{error,failed_at,succeeded,ended}'
            or columns ? 'error' and columns ?| '{failed_at,failed_flag,succeeded,ended}' then 'possible'
    end;
end;
$$;

-- Whether a table's rows look like payments, which it would be costly to run twice.
create or replace function mend._is_about_money(table_name text, columns jsonb) returns boolean
language sql immutable as $$
    select columns ? 'amount'
        or mend._snake_case(table_name) ~ 'payout|refund|(payment|charge|transaction|transfer|invoice|order)s?$';
$$;

-- The column, if any, that holds a job's id in a broker or a task queue. The row is then likely to be a mere record.
create or replace function mend._broker_column(relation regclass) returns text
language sql stable as $$
    select c.name
    from mend._columns_of(relation) as c
    where mend._snake_case(c.name) ~ (
        '(^|_)(celery|sidekiq|resque|bull(mq)?|rq|arq|dramatiq|huey|hangfire|asynq|temporal|inngest|qstash|sqs|amqp'
        || '|rabbit(mq)?|pubsub|broker|cloud_task|(active|provider)_job)_?(.*_)?((task|job|uu)?id|task|job)$|(^|_)jid$'
    )
    order by c.place
    limit 1;
$$;

-- A table's columns. A domain counts as its base type. `category` is that of pg_type, or J for JSON. `by_default` is
-- the default, if that is a constant. `generated_as` is null if it calls code that is not built in.
create or replace function mend._columns_of(relation regclass)
returns table (
    name text, place smallint, type text, category text, is_nullable boolean, by_default text, is_generated boolean,
    generated_as text
)
language sql stable as $$
    select
        a.attname::text, a.attnum, format_type(b.oid, -1),
        case when b.typname in ('json', 'jsonb') then 'J' else b.typcategory::text end,
        not a.attnotnull and not t.typnotnull,
        coalesce(
            replace(substring(pg_get_expr(d.adbin, d.adrelid) from '^''((?:[^'']|'''')*)''::'), '''''', ''''),
            substring(pg_get_expr(d.adbin, d.adrelid) from '^(?:[0-9]+|true|false)$')
        ),
        a.attgenerated <> '' or a.attidentity <> '',
        case when a.attgenerated <> '' and mend._is_built_in(d.adbin) then pg_get_expr(d.adbin, d.adrelid) end
    from pg_catalog.pg_attribute as a
    inner join pg_catalog.pg_type as t on a.atttypid = t.oid
    inner join pg_catalog.pg_type as b on b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
    left join pg_catalog.pg_attrdef as d on a.attrelid = d.adrelid and a.attnum = d.adnum
    where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
    order by a.attnum;
$$;

-- Whether an expression from the catalogs calls only PostgreSQL's own functions, whose oids are below 16384. Any other
-- is the table owner's code, which a scan must not run with its caller's rights. A cast to a domain runs its checks.
create or replace function mend._is_built_in(expression pg_node_tree) returns boolean
language sql stable as $$
    select expression::text !~ 'COERCETODOMAIN' and not exists (
        select from regexp_matches(expression::text, 'funcid ([0-9]+)', 'g') as m (id) where m.id[1]::bigint >= 16384
    );
$$;

-- A name in lower case, with an underscore where camel case began a word.
create or replace function mend._snake_case(name text) returns text
language sql immutable as $$
    select lower(regexp_replace(name collate "C", '([a-z0-9])([A-Z])', e'\\1_\\2', 'g'));
$$;

-- SQL that tests whether a column is set, or is not: a flag is true, and any other column is neither null nor empty.
create or replace function mend._is_set(relation regclass, column_name text, is_wanted boolean default true)
returns text
language sql stable as $$
    select format(
        case
            when c.category = 'B' and is_wanted then '%I'
            when c.category = 'B' then case when c.is_nullable then '%I is not true' else 'not %I' end
            when c.category = 'S' and is_wanted then $sql$%I <> ''$sql$
            when c.category = 'S' then $sql$coalesce(%I, '') = ''$sql$
            when c.category in ('J', 'A') then
                $sql$coalesce(%I::text, 'null') $sql$ || case when is_wanted then 'not ' else '' end
                || $sql$in ('null', '{}', '[]')$sql$
            when is_wanted then '%I is not null'
            else '%I is null'
        end,
        c.name
    )
    from mend._columns_of(relation) as c
    where c.name = column_name;
$$;
