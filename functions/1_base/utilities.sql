-- Small functions on text and arrays that belong to no one subject. The first three format values for messages, alerts
-- and suggested SQL. None of them reads a table.

-- A count with the words that agree with it, such as "1 task is" or "2,000 tasks are".
create or replace function mend._pluralize(n bigint, one text, many text) returns text
language sql stable as $$
    select pg_catalog.to_char(n, 'FM999,999,999,990') || ' ' || case when n = 1 then one else many end;
$$;

-- An interval in its largest sensible unit, rounded down, such as "3 days" or "45 min".
create or replace function mend._in_words(span interval) returns text
language sql immutable as $$
    select case
        when span >= interval '2 days' then floor(extract(epoch from span) / 86400) || ' days'
        when span >= interval '1 hour' then floor(extract(epoch from span) / 3600) || ' h'
        when span >= interval '1 minute' then floor(extract(epoch from span) / 60) || ' min'
        when span is not null then greatest(floor(extract(epoch from span)), 0) || ' s'
    end;
$$;

-- A SQL string literal that can be copied from a terminal, with every invisible character escaped. With a `margin`, a
-- long literal continues on further lines, which start with the margin and fit in 80 columns. That is still one
-- literal, because SQL joins literals that are separated by a line break.
create or replace function mend._literal(value text, margin text) returns text
language plpgsql stable as $$
declare
    hidden constant text := e'[\\\\\\x01-\\x1f\\x7f' || case when getdatabaseencoding() = 'UTF8'
        then e'\\u0080-\\u00a0\\u2028-\\u202e\\u2066-\\u2069' else '' end || ']';
    max_width constant integer := 48;
    piece text;
    line text := '';
    lines text[];
begin
    if value like '%''%' and value not like '%$%' and value !~ hidden
        and (margin is null or octet_length(value) <= max_width + 4)
    then
        return repeat('$', 2) || value || repeat('$', 2);
    end if;

    -- A word at a time, or a character at a time where a word is long or needs escapes.
    for piece in
        select case
            when m[1] ~ hidden then e'\\u' || lpad(to_hex(ascii(m[1])), 4, '0') else replace(m[1], '''', '''''')
        end
        from regexp_matches(value, '[A-Za-z0-9_]{1,40}[ ,]{0,2}|.', 'g') m
    loop
        if margin is not null and octet_length(line || piece) > max_width then
            lines := lines || line;
            line := '';
        end if;
        line := line || piece;
    end loop;
    return format(
        '%s''%s''', case when value ~ hidden then 'e' end,
        array_to_string(lines || line, concat(e'''\n', margin, '''')));
end;
$$;

-- The name of a step without its repeat number. A step that is repeated in one attempt is named `send`, `send#2` and so
-- on, and the base name of all of them is `send`.
create or replace function mend._step_base_name(step text) returns text
language sql immutable as $$
    select case when strpos(step, '#') > 1 then regexp_replace(step, '#[0-9]+$', '') else step end;
$$;

-- The elements at these positions, which count from 1 whatever the array's bounds are.
create or replace function mend._elements_at(elements anyarray, places integer[]) returns anyarray
language plpgsql immutable as $$
begin
    return array(
        select e.element
        from unnest(places) with ordinality as p (place, n)
        inner join unnest(elements) with ordinality as e (element, place) on p.place = e.place
        order by p.n
    );
end;
$$;

-- The `ids` that are not among `others`, in their original order.
create or replace function mend._without(ids bigint[], others bigint[]) returns bigint[]
language plpgsql immutable as $$
begin
    return array(
        select u.id from unnest(ids) with ordinality as u (id, n)
        where u.id not in (select unnest(others))
        order by u.n
    );
end;
$$;
