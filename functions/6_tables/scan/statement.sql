-- Writes the call of `mend.watch` that `mend.scan` prints, laid out for a person to read before running it.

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
