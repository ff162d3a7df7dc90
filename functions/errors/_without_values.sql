-- Splits one error's text into its own words and the names that it quotes, and drops what the user supplied.
-- A quotation is taken for a value unless mend._role_of_quote knows better.
create or replace function mend._without_values(said text, depth integer default 0, out wording text, out names text)
language plpgsql immutable
as $$
declare
    rest text collate "C" := said;
    parts text[] collate "C";
    inner_text text collate "C";
    nested record;
    pattern text;
    role text;
    -- How many brackets are open in a value of the user's, such as the input that a validation error repeats.
    hidden integer := 0;
begin
    -- Curly quotes, as characters or as the bytes that a SQL_ASCII database has for them.
    if length(rest) < octet_length(rest) or pg_catalog.getdatabaseencoding() = 'SQL_ASCII' then
        rest := regexp_replace(rest, $re$[\u2018\u2019]|\xE2\x80[\x98\x99]$re$, '''', 'g');
        rest := regexp_replace(rest, $re$[\u201C-\u201E]|\xE2\x80[\x9C-\x9E]$re$, '"', 'g');
    end if;
    -- Values that are printed without quotes, known by the words before them.
    if mend._has_bare_values(rest) then
        rest := regexp_replace(rest, $re$(?x)
              ( \)= | row\ contains\ | key\ value\ is\ | dup\ key: | \[parameters: | not\ found\ in:
                | sysopen\ - | UUID\ string: | (?: FileNotFound|NoSuchFile)Exception: ) [^\n]*
            | (?: \[SQL: | ;\ SQL\ \[ | SQL\ statement | ,\ SQL:\ ) (?: [^]] | \][^\n;] )*
            | input_value=[^\n]*,\ input_type | annot\ convert\ [^\n]*\ to\ a\ BigInt
            | /[^\n:]*(:\ no\ such\ file) | Duplicate\ key\ [^\n]*\(attempted\ merging[^\n]*
            | operator\ to\ search\ for\ [^\n]*
            $re$, e'\\1\\2 ', 'g');
    end if;
    if rest not like all (array['%"%', '%''%', '%`%']) then
        wording := rest;
        return;
    end if;

    -- Every second part is a quotation. An apostrophe inside a word neither opens nor closes one.
    pattern := $re$(?x)
          (?: \Y | \m[bu] ) ' (?: [^'\\\n] | \\. | '\w )* '\Y
        | \Y " (?: [^"\\\n] | \\. )* " | ` [^`'\n]* [`'] $re$;
    -- One that spans lines must end where a word does, so that a stray quote does not pair with the next to open.
    if strpos(rest, e'\n') > 0 then
        pattern := pattern
            || $re$| \Y (?: ' (?: [^'\\] | \\. | \w'\w )* ' | " (?: [^"\\] | \\. )* " | ` [^`']* ` ) \Y$re$;
    end if;
    parts := string_to_array(
        regexp_replace(replace(mend._title_as_message(rest), e'\x01', ' '), pattern, e'\x01\\&\x01', 'g'), e'\x01');
    wording := parts[1];
    for i in 2 .. least(cardinality(parts), 160 / (1 + 3 * depth)) by 2 loop
        inner_text := substr(left(ltrim(parts[i], 'bu'), -1), 2);
        role := case when hidden = 0 then mend._role_of_quote(lower(right(wording, 60)), inner_text, parts[i + 1]) end;
        if hidden > 0 or role = 'data' then
            hidden := greatest(0, hidden
                + length(translate(parts[i + 1], '}]', '')) - length(translate(parts[i + 1], '{[', '')));
            wording := wording || case when hidden = 0 then ' | ' || ltrim(parts[i + 1], ':=> ') else '' end;
            continue;
        end if;
        case role
            when 'name' then
                names := concat(names, ' ', inner_text);
                wording := wording || ' | ';
            when 'own' then
                if depth < 2 and inner_text ~ '["''`]' then
                    nested := mend._without_values(
                        replace(replace(replace(inner_text, e'\\"', '"'), e'\\''', ''''), e'\\n', ' '), depth + 1);
                    inner_text := nested.wording;
                    names := concat(names, nested.names);
                end if;
                wording := wording || ' ' || inner_text;
            else
                wording := wording || ' | ';
        end case;
        wording := wording || parts[i + 1];
    end loop;
end
$$;
