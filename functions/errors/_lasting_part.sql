-- A word with a digit or a capital inside it, if it tells one fault from another, and '' if it is an id or a count.
create or replace function mend._lasting_part(previous text, word text, following text, wording text) returns text
language plpgsql immutable
as $$
begin
    if word collate "C" ~ '[0-9]' then
        if previous in ('http', 'code', 'status') and length(word) = 3 then
            return word;
        end if;
        -- As in status=503.
        if word like any (array['%ode=___', '%tatus=___']) then
            return word;
        end if;
        return case
            when mend._names_fault(previous, lower(word collate "C"), following, wording) then word else ''
        end;
    end if;
    -- Letters drawn at random have more capitals than any name in camel case, and fewer vowels than any word.
    return case
        when word like any (array['%Error', '%Exception']) then word
        when word in ('GMT', 'UTC', 'AM', 'PM', 'KB', 'MB', 'GB', 'KiB', 'MiB', 'GiB') then ''
        when previous = 'id' and word not like e'%\\_%' then ''
        when word = upper(word collate "C") and word not like '%-%' then word
        when length(word) - length(translate(word, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', '')) >= 3 + length(word) / 12.0
            or word like any (array['%/%', '%=']) or word collate "C" ~ '^[a-z]+[_-][a-z]*[A-Z][A-Za-z]{8}' then ''
        else word
    end;
end
$$;
