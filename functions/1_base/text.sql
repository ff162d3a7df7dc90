-- Cuts text to size and strips its colour codes, for the code that masks and reads errors. A message can be megabytes
-- long, so these functions avoid walking the whole of one. mend._fit and mend._excerpt never split a character, even in
-- a SQL_ASCII database, where PostgreSQL takes each byte of UTF-8 for a character.

-- The first and last `each_end` characters of a text, with a bar between them. Finding the end means walking every
-- character before it, so a text of more than 128 kB gives only its start.
create or replace function mend._excerpt(whole text, each_end integer)
returns text
language plpgsql immutable parallel safe
as $$
begin
    if octet_length(whole) > 131072 then
        return mend._head(whole, 2 * each_end);
    elsif length(whole) > 2 * each_end then
        -- In a SQL_ASCII database right() counts bytes and could split a character, which mend._fit does not.
        if length(whole) = octet_length(whole) then
            return mend._fit(whole, each_end) || ' | ' || mend._fit(whole, each_end, true);
        end if;
        return mend._head(whole, each_end) || ' | ' || right(whole, each_end);
    end if;
    return whole;
end
$$;

-- As much of the start (or end) of a text as fits in max_bytes, in whole characters.
create or replace function mend._fit(whole text, max_bytes integer, from_end boolean default false)
returns text
language plpgsql immutable strict parallel safe
as $$
declare
    characters integer := 0;
    bytes_left integer := max_bytes;
    part text collate "C" := '';
    rest text :=
        case when from_end then reverse(right(whole, max_bytes)) else mend._head(whole, max_bytes) end;
    piece text;
begin
    if octet_length(rest) <= max_bytes then
        part := rest;
    else
        -- No character is wider than four bytes, so bytes_left / 4 characters always fit.
        loop
            characters := greatest(bytes_left / 4, 1);
            piece := substr(mend._head(rest, bytes_left), 1, characters);
            exit when piece = '' or octet_length(piece) > bytes_left;
            part := part || piece;
            bytes_left := bytes_left - octet_length(piece);
            rest := right(rest, -characters);
        end loop;
    end if;
    if from_end then
        part := reverse(part);
    end if;

    -- A SQL_ASCII database takes each byte for a character, and a client refuses half a UTF-8 sequence.
    if octet_length(part) < octet_length(whole) and octet_length(part) = length(part) then
        return regexp_replace(part, e'^[\\x80-\\xBF]{1,3}|[\\xC0-\\xFF][\\x80-\\xBF]{0,2}$', '', 'g');
    end if;
    return part;
end
$$;

-- left(), at a cost that does not grow with the text: left() first counts all its characters, whereas
-- the cast to varchar(n) stops at the nth. The cast's function takes n + 4, as a type modifier.
create or replace function mend._head(whole text, characters integer)
returns text
language sql immutable parallel safe
as $$
    select pg_catalog."varchar"(whole::varchar, greatest(characters, 0) + 4, true)::text
$$;

-- A text without the escape codes that colour it on a terminal.
create or replace function mend._without_colours(raw text) returns text
language sql immutable parallel safe
as $$
    select case
        when strpos(raw collate "C", e'\x1b') = 0 then raw
        else regexp_replace(raw collate "C", $re$\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)?$re$, '', 'g')
    end
$$;
