-- Refuses a pattern that is broken, or that could make the failure path slow. PostgreSQL's engine runs
-- in linear time except for back references and lookaround, and large counts make it slow to compile.
create or replace function mend._check_pattern(pattern text) returns void
language plpgsql stable as $$
declare
    unescaped constant text := replace(pattern, e'\\\\', '');
begin
    perform mend._require(length(pattern) between 1 and 500, 'pattern', pattern, 'from 1 to 500 characters');
    perform mend._require(
        unescaped !~ e'\\\\[1-9]|\\(\\?(?!:|i\\))|^\\*\\*\\*', 'pattern', pattern,
        'free of back references, lookaround and embedded options');
    perform mend._require(
        unescaped !~ e'\\)\\{[0-9]' and (
            select sum(coalesce(nullif(m[2], ''), m[1])::numeric)
            from regexp_matches(unescaped, e'\\{([0-9]+),?([0-9]*)\\}', 'g') m
        ) <= 100,
        'pattern', pattern, 'free of counts on groups, with its other {m,n} counts adding up to 100 at most');
    -- Each anchor that can meet another, with no text between them, doubles the time to compile.
    perform mend._require(
        regexp_count(
            regexp_replace(
                unescaped, $re$\[\^|(?:\\[yYmM]|\^)\w(?![?*{])|(?<!\\)\w(?:\\[yYmM]|\$)|\\[$^]$re$, ' ', 'g'),
            $re$\\[yYmMAZ]|[$^]$re$) <= 10,
        'pattern', pattern, 'free of all but ten anchors that touch no letter, such as a word boundary before a group');
    perform '' ~* pattern;
exception when invalid_regular_expression then
    perform mend._require(false, 'pattern', pattern, format('a regular expression (%s)', sqlerrm));
end;
$$;
