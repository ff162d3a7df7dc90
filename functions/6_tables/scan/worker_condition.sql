-- Reads the WHERE clause with which a user's worker picks its rows, the `runnable_when` of `mend.scan`. PostgreSQL
-- judges what the condition means. The functions here only cut it up, to find the values that are worth trying in it.

-- The condition as watch takes it: on one line, with no comment, no leading WHERE, no alias and nothing of what follows
-- it in a query. Refuses anything but one whole condition over a row of the table.
-- Not for gateways: it parses the SQL that it is given.
create or replace function mend._worker_condition(relation regclass, given text) returns text
language plpgsql as $$
declare
    tokens text[];
    condition text;
    parameter text;
begin
    perform mend._at_most('runnable_when', octet_length(given), 10000);
    tokens := mend._without_alias(relation, mend._before_order_by(mend._sql_tokens(given)));
    condition := btrim(regexp_replace(array_to_string(tokens, ''), e'^ *where\\M|[; ]+$', '', 'gi'));
    -- The operators of jsonb include a question mark, but that one has no comparison before it.
    parameter := substring(
        (select string_agg(case when t ~ '^[eE]?[''"]|^[$][^0-9]' then 'x' else t end, '') from unnest(tokens) t)
        from e'(?:^|[=<>(,]|\\min) *([$][0-9]+|[?]|%s|%[(]\\w+[)]s|[:@][A-Za-z_]\\w*)');
    if parameter is not null then
        perform mend._refuse_sql('runnable_when', given, format(
            '%s is a parameter; write the value that your worker passes, or now() for the time', parameter));
    elsif exists (select from unnest(tokens) t where t ~* '^pg_(try_)?advisory') then
        perform mend._refuse_sql('runnable_when', given, 'it takes a lock that your worker needs; leave that part out');
    end if;
    perform mend._require_sql(s.argument, s.given, s.statement)
    from mend._statements_of(
        relation, jsonb_populate_record(null::mend._watch, jsonb_build_object('runnable_when', condition))) s;
    return condition;
end;
$$;

-- The tokens of a WHERE clause, up to the ORDER BY, LIMIT or locking clause that was pasted with it.
create or replace function mend._before_order_by(tokens text[]) returns text[]
language plpgsql immutable as $$
declare
    depth integer := 0;
begin
    for i in 1 .. cardinality(tokens) loop
        depth := depth + (tokens[i] = '(')::integer - (tokens[i] = ')')::integer;
        -- These words are reserved, so only after a dot can one be a name.
        if depth = 0 and lower(tokens[i]) in ('order', 'limit', 'offset', 'fetch', 'for') and tokens[i - 1] <> '.' then
            return tokens[1:i - 1];
        end if;
    end loop;
    return tokens;
end;
$$;

-- The tokens of a condition, without the alias, or the schema and table, before the names of the table's columns. If
-- there is a subquery, the table's name takes their place. A condition that joins several tables is left as it is.
create or replace function mend._without_alias(relation regclass, tokens text[]) returns text[]
language plpgsql stable as $$
declare
    own_name constant text := (select c.relname::text from pg_catalog.pg_class c where c.oid = relation);
    has_subquery constant boolean := exists (select from unnest(tokens) t where lower(t) = 'select');
    -- A name that also stands with no dot after it belongs to a table of a subquery.
    declared constant text[] := array(
        select unnest(mend._identifiers(tokens[i])) from generate_subscripts(tokens, 1) i
        where has_subquery and tokens[i + 1] is distinct from '.');
    result text[] := tokens;
    aliases text[] := '{}'::text[];
    alias text;
    head integer;
begin
    for i in 3 .. cardinality(tokens) loop
        continue when tokens[i - 1] <> '.' or tokens[i + 1] in ('.', '(')
            or mend._mentioned_columns(relation, tokens[i]) = '{}';
        alias := (mend._identifiers(tokens[i - 2]))[1];
        head := i - case when tokens[i - 3] = '.' then 4 else 2 end;
        -- In a cast it is the name of a type.
        continue when alias is null or alias = any (declared) or tokens[head - 1] = e'\072'
            or lower(tokens[head - 2]) = 'as';
        if alias <> all (aliases) and aliases <> '{}'
            or alias <> own_name and to_regclass(quote_ident(alias)) is not null
        then
            return tokens;
        end if;
        aliases := array[alias];
        for k in head .. i - 1 loop
            result[k] := case when k = head and has_subquery then quote_ident(own_name) || '.' else '' end;
        end loop;
    end loop;
    return result;
end;
$$;

-- A piece of SQL cut into quoted strings and names, words, numbers, operators and single characters. Each run of white
-- space and comments becomes one space. All from the first dollar quote to the last is one token.
create or replace function mend._sql_tokens(code text) returns text[]
language sql immutable as $$
    select array(
        select case when m.token[1] ~ '^([[:space:]]|--|/[*])' then ' ' else m.token[1] end
        from regexp_matches(
            code,
            $re$(?:\s|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/)+|[eE]'(?:[^'\\]|''|\\.)*'|'(?:[^']|'')*'|"(?:[^"]|"")*"$re$
            || $re$|\$(?:[A-Za-z_]\w*)?\$.*\$(?:[A-Za-z_]\w*)?\$|\w[\w$]*|[<>!=]+|.$re$,
            'g'
        ) with ordinality as m (token, place)
        order by m.place
    );
$$;

-- The parts of a condition that AND joins at its top level. One with an OR at that level is a single part.
create or replace function mend._conjuncts(condition text) returns text[]
language plpgsql immutable as $$
declare
    parts text[];
    part text := '';
    depth integer := 0;
    is_between boolean := false;
    token text;
begin
    foreach token in array mend._sql_tokens(condition) loop
        depth := depth + (lower(token) in ('(', '[', 'case'))::integer - (lower(token) in (')', ']', 'end'))::integer;
        if depth = 0 and lower(token) = 'or' then
            return array[condition];
        elsif depth = 0 and lower(token) = 'and' and not is_between then
            parts := parts || btrim(part);
            part := '';
        else
            part := part || token;
            is_between := depth = 0 and lower(token) = 'between' or is_between and lower(token) <> 'and';
        end if;
    end loop;
    return array_remove(parts || btrim(part), '');
end;
$$;

-- The simple comparisons in a condition: a column, an operator, and a constant or another column. `status in ('a',
-- 'b')` gives two with the operator `=`, and NOT IN gives `<>`.
create or replace function mend._comparisons(relation regclass, condition text)
returns table (column_name text, operator text, constant text, other_column text)
language plpgsql stable as $$
declare
    names constant text[] := array(select c.name from mend._columns_of(relation) c);
    token text;
    name text;
begin
    foreach token in array mend._sql_tokens(condition) loop
        name := case when token like '"%"' then replace(substr(token, 2, length(token) - 2), '""', '"')
            else lower(token) end;
        if lower(token) in ('and', 'or') then
            column_name := null;
            operator := null;
        elsif column_name is null then
            column_name := case when name = any (names) then name end;
        elsif operator is null then
            operator := case
                when token in ('=', '<', '<=', '>', '>=') then token
                when lower(token) = 'in' then '='
                when lower(token) in ('<>', '!=', 'not', 'distinct') then '<>'
            end;
        elsif name = any (names) then
            return query select column_name, operator, null, name;
        elsif token ~ '^''[{].*[}]''$' then
            return query select column_name, operator, btrim(v, ' "'), null
            from string_to_table(btrim(token, '''{}'), ',') v;
        elsif token ~ '^([0-9]+|''.*'')$' then
            return query
            select column_name, operator, replace(regexp_replace(token, '^''|''$', '', 'g'), '''''', ''''), null;
        end if;
    end loop;
end;
$$;
