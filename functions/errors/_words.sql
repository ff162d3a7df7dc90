-- Lower-case words with one space between and around them. Messages and rules both pass through here,
-- so rate_limit_exceeded, RateLimitExceeded and RATE_LIMIT_EXCEEDED are one word. A slash does not
-- split, which keeps the parts of a path from reading as words.
-- Nested replace() is several times faster than translate() or regexp_replace().
create or replace function mend._words(phrase text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    line text collate "C" := replace(replace(replace(replace(replace(replace(replace(
        lower((' ' || phrase || ' ') collate "C"),
        '_', ''), '.', ' '), ',', ' '), ':', ' '), '-', ' '), '(', ' '), ')', ' ');
begin
    -- Most messages have no other punctuation, and one scan says so.
    if line ~ e'[]["''`{}<>;=!\\\\\\n\\r\\t]' then
        line := replace(replace(replace(replace(replace(replace(replace(replace(replace(
            replace(replace(replace(replace(replace(replace(replace(replace(replace(
            line,
            ' b''', ' '), e'\\n', ' '), -- as Python prints bytes and newlines
            '"', ' '), '''', ' '), '`', ' '), '[', ' '), ']', ' '), '{', ' '), '}', ' '), '<', ' '),
            '>', ' '), ';', ' '), '=', ' '), '!', ' '), e'\\', ' '), e'\n', ' '), e'\r', ' '), e'\t', ' ');
    end if;
    while strpos(line, '  ') > 0 loop
        line := replace(line, '  ', ' ');
    end loop;
    return line;
end
$$;
