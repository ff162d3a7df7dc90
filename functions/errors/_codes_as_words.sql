-- The codes and types in a text, such as ThrottledException or SLOW_DOWN, split into words. Null if it has none.
create or replace function mend._codes_as_words(wording text) returns text
language plpgsql immutable
as $$
declare
    codes text collate "C";
begin
    select string_agg(code[1], ' | ') into codes
    from regexp_matches(wording collate "C", $re$(?x)
        (?: \m[A-Za-z]+ (?: Exception|Error|Fault) | [Cc]ode[\ :=]+[\w.]+ | occurred\ \([\w.]+ ) \M
        $re$, 'g') as code;
    return regexp_replace(replace(codes, '_', ' '), '([a-z])([A-Z])|([A-Z])([A-Z][a-z])', e'\\1\\3 \\2\\4', 'g');
end
$$;
