-- A string literal that can be copied from a terminal: nothing in it is invisible, and with a `margin` it goes on
-- over lines that start with that and fit in 80 columns. SQL joins literals that only a line break parts.
create or replace function mend._literal(value text, margin text) returns text
language plpgsql stable as $$
declare
    hidden constant text := e'[\\\\\\x01-\\x1f\\x7f' || case when getdatabaseencoding() = 'UTF8'
        then e'\\u0080-\\u00a0\\u2028-\\u202e\\u2066-\\u2069' else '' end || ']';
    room constant integer := 48;
    piece text;
    line text := '';
    lines text[];
begin
    if value like '%''%' and value not like '%$%' and value !~ hidden
        and (margin is null or octet_length(value) <= room + 4)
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
        if margin is not null and octet_length(line || piece) > room then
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
