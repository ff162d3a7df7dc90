-- Guesses what each value of a job table's status column means. A common word speaks for itself. A number or an unknown
-- word is judged by its rows: errors collect under the status that has given up, and most rows end under the one that
-- means success.

-- The statuses that a column holds, allows or is compared with in the worker's condition, as a JSON array of:
--
--   spelling    The value as text.
--   meaning     `waiting`, `running`, `retrying`, `failed`, `dead`, `done`, `cancelled` or null.
--   n           How many rows have it.
--   is_listed   Its type or a CHECK names it.
--   is_default, is_taken, is_inferred
--               It is the default; the worker takes rows that have it; its meaning comes from its rows.
create or replace function mend._guess_statuses(relation regclass, column_name text, groups jsonb, runnable_when text)
returns jsonb
language plpgsql stable as $$
declare
    by_default constant text := (select c.by_default from mend._columns_of(relation) c where c.name = column_name);
    listed constant text[] := mend._listed_values(relation, column_name);
    taken constant text[] := array(
        select c.constant from mend._comparisons(relation, runnable_when) c
        where c.column_name = _guess_statuses.column_name and c.operator = '=' and c.constant is not null);
    passed_over constant text[] := array(
        select lower(c.constant) from mend._comparisons(relation, runnable_when) c
        where c.column_name = _guess_statuses.column_name and c.operator = '<>' and c.constant is not null);
begin
    return (
        with counts as (
            select g.status as spelling, sum(g.n) as n, bool_or(g.is_runnable) as has_runnable,
                min(g.attempts) as min_attempts, sum(g.n * g.attempts) / sum(g.n) as attempts,
                coalesce(sum(g.n) filter (where g.has_error or g.is_marked), 0) / sum(g.n) as with_error,
                coalesce(sum(g.n) filter (where g.has_succeeded or g.has_ended), 0) / sum(g.n) as finished,
                bool_and(g.has_succeeded) as has_succeeded, bool_and(g.is_locked) as is_locked,
                bool_and(g.is_due_later is true and not g.is_spent) as is_due_later
            from mend._groups_in(groups) g where octet_length(g.status) <= 60
            group by g.status order by 2 desc limit 200
        ),
        by_word as (
            select spelling, coalesce(c.n, 0) as n, c.min_attempts, c.attempts, c.with_error, c.finished, c.is_locked,
                c.is_due_later, x.is_taken,
                case when spelling ~ '^-?[0-9]{1,9}$' then spelling::integer end as number,
                case
                    when x.is_taken and (x.word is null or x.word in ('done', 'cancelled')) then 'waiting'
                    -- In some tables `ready` is what a job becomes when it is done.
                    when lower(spelling) = 'ready' and not x.is_taken
                        and (runnable_when is not null or spelling <> by_default) then null
                    when x.word is not null then x.word
                    when spelling = by_default then 'waiting'
                    when c.has_succeeded then 'done'
                    -- Numbered statuses start where a job does, unless their rows say otherwise.
                    when spelling = '0' and num_nonnulls(by_default, runnable_when) = 0
                        and c.with_error < 0.8 and c.min_attempts < 2 and c.finished < 0.5 then 'waiting'
                end as meaning
            from counts c
            -- A condition such as lower(status) = 'new' does not show how the table spells the word.
            full join (
                select unnest(listed || by_default)
                union
                select v from unnest(taken) v where listed = '{}' and not exists (
                    select from counts where lower(counts.spelling) = lower(v))
            ) v (spelling) using (spelling)
            cross join lateral (
                select mend._meaning_of(spelling), coalesce(c.has_runnable, false)
                    or lower(spelling) in (select lower(v) from unnest(taken) v)
                    or taken = '{}' and passed_over <> '{}' and lower(spelling) <> all (passed_over)
                        and mend._meaning_of(spelling) is not distinct from 'failed'
            ) x (word, is_taken)
            where spelling is not null
        ),
        -- If several hold errors, those with fewer attempts are stages of the application's own retry.
        given_up as (
            select s.spelling from by_word s
            where s.meaning is null and not s.is_due_later
                and not exists (select from by_word where meaning in ('failed', 'dead') and n > 0)
                and (s.with_error >= 0.8 or s.min_attempts >= 2 and not exists (
                    select from by_word o where o.with_error >= 0.8 and o.meaning is null
                        or o.spelling <> s.spelling and o.attempts >= s.min_attempts))
            order by s.attempts desc, s.is_locked, s.finished desc fetch first 1 row with ties
        ),
        quiet as (
            select s.*, count(*) over () as rivals from by_word s
            where s.meaning is null and s.with_error < 0.5 and s.spelling not in (table given_up)
        ),
        -- Statuses are commonly numbered in the order of a job's life. So where one alone is left and it follows the
        -- waiting one, it may as well mean running, unless most rows have it.
        succeeded as (
            select s.spelling from quiet s
            where not exists (select from by_word where meaning = 'done') and (
                s.finished > 0.5 or s.n > (select sum(n) / 2 from by_word) or not s.is_locked and (
                    s.rivals > 1 or not exists (
                        select from by_word where meaning = 'waiting' and number = s.number - 1)))
            order by s.finished > 0.5 desc, s.n desc, s.number desc, s.spelling limit 1
        )
        select coalesce(jsonb_agg(jsonb_build_object(
            'spelling', s.spelling, 'n', s.n, 'is_listed', s.spelling = any (listed), 'is_taken', s.is_taken,
            'is_default', s.spelling is not distinct from by_default, 'is_inferred', s.meaning is null,
            'meaning', case
                when s.spelling in (table given_up) then 'failed'
                when s.spelling in (table succeeded) then 'done'
                else s.meaning
            end) order by s.number, s.spelling collate "C"), '[]')
        from by_word s
    );
end;
$$;

-- The result of mend._guess_statuses as rows.
create or replace function mend._statuses_in(statuses jsonb)
returns table (spelling text, meaning text, n bigint, is_listed boolean, is_default boolean, is_taken boolean)
language sql immutable as $$
    select s.* from jsonb_to_recordset(statuses) as s (
        spelling text, meaning text, n bigint, is_listed boolean, is_default boolean, is_taken boolean
    );
$$;

-- The statuses that have one of these meanings.
create or replace function mend._spellings(statuses jsonb, meanings text[]) returns text[]
language sql immutable as $$
    select array(select s.spelling from mend._statuses_in(statuses) as s where s.meaning = any(meanings));
$$;

-- Whether a status column may hold any word, so that those which are not in it yet can only be guessed.
create or replace function mend._is_free_text(relation regclass, column_name text, statuses jsonb) returns boolean
language sql stable as $$
    select not statuses @> '[{"is_listed": true}]'
        and exists (select from mend._columns_of(relation) as c where c.name = column_name and c.category = 'S');
$$;

-- What a status means, if it is made of common words.
create or replace function mend._meaning_of(status text) returns text
language sql immutable as $$
    select k.meaning
    from (
        values
        (1, 'dead', 'dead|dlq|discard|exhaust|g[ai]ven?up|permanent|permfail|failedperm|poison|abandon|fatal|buried'),
        (2, 'dead', 'max(retr|attempt)|non?retr|(final|terminal)(ly)?(fail|error)|failed(final|terminal)|parked'),
        (3, 'retrying', 'retry|retri|requeue|backoff|(temp|temporary|transient|soft)(fail|error)|deferred'),
        (4, 'done', '^(complete|done|finish|succe).*with'),
        (5, 'failed', 'fail|error|^err|err$|timeout|timedout|crash|exception|faulted|unsuccess|undeliver'),
        (6, 'failed', 'fehler|fehlgeschlagen|falh[ao]|fallid|fallit|chec$|^erreur'),
        (7, 'cancelled', 'cancel|abort|skip|ignored|revoked|suppressed|superseded|deleted'),
        (8, 'waiting', '^(pend|wait|await|init|sched|queue|enqueue|inqueue|todo|tosend|toprocess)'),
        (9, 'waiting', '^(new|ready|available|created|idle|open|(un|not)(sent|processed|published|started))$'),
        (10, 'running', '^(inprogress|inprocess|inflight|active|started|locked|claimed|leased|reserved|busy)$|ing$'),
        (11, 'done', '^(done|complete|succe|finish|processed|sent|delivered|published|handled|synced|ok$|paid$)')
    ) as k (place, meaning, pattern)
    where translate(lower(status collate "C"), '_- .', '') ~ k.pattern
    order by k.place
    limit 1;
$$;

-- The values that a column's enum, or a CHECK on it alone, allows. Empty if nothing lists them.
create or replace function mend._listed_values(relation regclass, column_name text) returns text[]
language sql stable as $$
    select array(
        select e.enumlabel::text
        from pg_catalog.pg_attribute as a
        inner join pg_catalog.pg_type as t on a.atttypid = t.oid
        inner join pg_catalog.pg_enum as e on e.enumtypid in (t.oid, t.typbasetype)
        where a.attrelid = relation and a.attname = column_name
        union
        select x.constant
        from pg_catalog.pg_attribute as a
        inner join pg_catalog.pg_constraint as c
            on (c.conrelid = relation and c.conkey = array[a.attnum]) or a.atttypid = c.contypid
        cross join lateral mend._comparisons(
            relation, regexp_replace(pg_get_expr(c.conbin, c.conrelid), e'\\mVALUE\\M', quote_ident(column_name), 'g')
        ) as x
        where a.attrelid = relation and a.attname = column_name and c.contype = 'c' and x.operator = '='
            and x.constant is not null
    );
$$;

-- SQL that tests for any of these statuses, or null if there are none.
create or replace function mend._status_in(relation regclass, column_name text, spellings text[]) returns text
language sql stable as $$
    select format(
        case when count(*) = 1 then '%I%s = %s' else '%I%s in (%s)' end,
        column_name,
        -- A domain over an enum cannot be compared with a literal.
        case when t.typtype = 'd' and t.typcategory = 'E' then '::text' end,
        string_agg(case when t.typcategory = 'N' then s.spelling else quote_literal(s.spelling) end, ', ')
    )
    from pg_catalog.pg_attribute as a
    inner join pg_catalog.pg_type as t on a.atttypid = t.oid
    cross join unnest(spellings) as s (spelling)
    where a.attrelid = relation and a.attname = column_name and (t.typcategory <> 'N' or s.spelling ~ '^-?[0-9.]+$')
    group by t.typtype, t.typcategory;
$$;

-- What to say if a condition asks for a status that the table knows only in another case, or else null.
create or replace function mend._case_problem(relation regclass, condition text, status text, statuses jsonb)
returns text
language sql stable as $$
    with known as (
        select s.spelling from mend._statuses_in(statuses) as s where s.n > 0 or s.is_listed or s.is_default
    )

    select format('runnable_when has %L, but the table spells it %L. Check the case.', c.constant, k.spelling)
    from mend._comparisons(relation, condition) as c
    inner join known as k on lower(k.spelling) = lower(c.constant)
    inner join mend._columns_of(relation) as f on c.column_name = f.name
    where c.column_name = status and c.constant not in (select x.spelling from known as x)
        and f.type !~ 'citext$' and not mend._identifiers(condition) && '{lower,upper,initcap,collate}'
    limit 1;
$$;
