-- Guesses the condition with which a table's worker picks its rows. The guess is only ever shown, for a person to
-- compare with the worker's code: the table looks the same if its jobs really run from a broker.

-- Not for gateways: it reads the table that it is given.
create or replace function mend.guess_runnable_when(source regclass) returns text
language plpgsql set lock_timeout = '250ms' set timezone = 'UTC' set jit = off as $$
declare
    table_name constant text := (mend._point_at(null, source)).table_name;
    columns jsonb := mend._job_columns(source);
    likelihood constant text := mend._job_likelihood(table_name, columns);
    query constant text := mend._polling_query(table_name);
    guess jsonb;
    waiting text[];
    state text;
    indexed text;
begin
    -- To run a failed payment again is not a thing to suggest.
    if likelihood is null or likelihood = 'dead' or mend._is_about_money(table_name, columns) then
        return null;
    end if;
    guess := mend._guess_watch(source, columns, likelihood, null);
    columns := guess -> 'columns';
    waiting := array(
        select s.spelling from mend._statuses_in(guess -> 'statuses') s
        where s.meaning = 'waiting'
        order by s.is_default desc, s.n desc limit 1);
    state := case
        when waiting <> '{}' then mend._status_in(
            source, columns ->> 'status', waiting || mend._spellings(guess -> 'statuses', '{retrying}'))
        when columns ? 'status' then null
        else nullif(concat_ws(' and ',
            mend._is_set(source, coalesce(columns ->> 'succeeded', columns ->> 'ended'), false),
            mend._is_set(source, coalesce(columns ->> 'failed_flag', columns ->> 'failed_at'), false),
            case when not columns ?| '{attempts,failed_flag,failed_at}'
                then mend._is_set(source, columns ->> 'error', false) end,
            mend._is_set(source, columns ->> 'lock', false)), '')
    end;

    -- A partial index on the waiting rows was most likely made for the worker's query. A unique one is there to
    -- prevent duplicates, and covers running rows too.
    select p.predicate into indexed
    from pg_catalog.pg_index i
    cross join lateral (
        select string_agg(case when t ~ '^[A-Z]+$' then lower(t) else t end, '')
        from unnest(mend._sql_tokens(regexp_replace(
            pg_get_expr(i.indpred, i.indrelid, true), '::(text|character varying)([[]])?', '', 'g'))) t
    ) p (predicate)
    where i.indrelid = source and not i.indisunique and mend._is_built_in(i.indpred) and case
        when columns ? 'status' then exists (
            select from mend._comparisons(source, p.predicate) c
            where c.column_name = columns ->> 'status' and c.operator = '='
                and (c.constant = any (waiting) or mend._meaning_of(c.constant) = 'waiting'))
        else strpos(lower(p.predicate),
            lower(mend._is_set(source, coalesce(columns ->> 'succeeded', columns ->> 'ended'), false))) > 0
    end
    order by i.indexrelid limit 1;
    state := coalesce(case when indexed ~ ' or ' then '(' || indexed || ')' else indexed end, state);
    if state is null and columns ? 'status' then
        return null;
    end if;

    return nullif(concat_ws(' and ', state, (
        select string_agg(x.test, ' and ')
        from (values
            (columns ->> 'attempts', replace(
                coalesce(
                    guess #>> '{tests,is_spent}',
                    substring(guess #>> '{arguments,failed_when}' from '[^ (]+ >= [0-9]+')),
                ' >= ', ' < ')),
            (columns ->> 'attempts_left', quote_ident(columns ->> 'attempts_left') || ' > 0'),
            (columns ->> 'due_at', null),
            (columns ->> 'lease', null)
        ) v (name, given)
        join mend._columns_of(source) c on c.name = v.name
        cross join lateral (select coalesce(v.given, case when c.category = 'D' then format(
            case when c.is_nullable then '(%1$I is null or %1$I <= now())' else '%I <= now()' end, c.name) end)
        ) x (test)
        where c.name <> all (mend._mentioned_columns(source, coalesce(state, 'true')))
            and (query is null or strpos(query, lower(c.name)) > 0))), '');
end;
$$;

comment on function mend.guess_runnable_when is
'A guess at the WHERE clause with which a worker picks rows from this table, from its columns, defaults, rows and '
'partial indexes, and from `pg_stat_statements` if you can read that. Compare it with your worker''s query before you '
'give it to `scan`. Null if there is nothing to go by, or the table looks like payments or a record of past jobs. It '
'runs with your rights and changes nothing.';

-- The WHERE clause, in lower case, of the commonest statement that locks rows of a table of this name, or null.
-- pg_stat_statements drops constants, so this shows only which columns the worker tests.
-- Not for gateways: it reads pg_stat_statements as its caller.
create or replace function mend._polling_query(table_name text) returns text
language plpgsql stable as $$
declare
    home constant regnamespace := (
        select e.extnamespace::regnamespace from pg_catalog.pg_extension e where e.extname = 'pg_stat_statements');
    clause text;
begin
    if home is not null then
        perform 'pragma:disable:security_warnings';
        execute format(
            $sql$
            select regexp_replace(
                substring(lower(s.query) from $re$\mwhere\M.*$re$), $re$\m(order\s+by|for\s+update)\M.*$re$, '')
            from %s.pg_stat_statements s join pg_catalog.pg_database d on d.oid = s.dbid
            where d.datname = current_database()
                and s.query ~* $re$^\W*(select|with|update|delete)\M.*skip\s+locked$re$
                and lower($1) = any (regexp_split_to_array(lower(s.query), $re$\W+$re$))
            order by s.calls desc limit 1
            $sql$, home)
        into clause using table_name;
    end if;
    return clause;
exception when insufficient_privilege or object_not_in_prerequisite_state then
    return null;
end;
$$;
