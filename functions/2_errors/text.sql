-- The first and last characters of a text. Finding the end means walking every character before it,
-- so past 128 kB only the start is read.
create or replace function mend._excerpt(whole text, each_end integer)
returns text
language plpgsql immutable parallel safe
as $$
begin
    if octet_length(whole) > 131072 then
        return mend._head(whole, 2 * each_end);
    elsif length(whole) > 2 * each_end then
        -- A SQL_ASCII database counts bytes, and mend._fit does not cut a character in two.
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
    room integer := max_bytes;
    part text collate "C" := '';
    rest text :=
        case when from_end then reverse(right(whole, max_bytes)) else mend._head(whole, max_bytes) end;
    piece text;
begin
    if octet_length(rest) <= max_bytes then
        part := rest;
    else
        -- No character is wider than four bytes, so a quarter of the room always fits.
        loop
            characters := greatest(room / 4, 1);
            piece := substr(mend._head(rest, room), 1, characters);
            exit when piece = '' or octet_length(piece) > room;
            part := part || piece;
            room := room - octet_length(piece);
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

-- Whether a number is written as a status or code, and not as an id, port, count or line number.
-- line is the message after mend._words.
create or replace function mend._is_code(number text, line text, message text)
returns boolean
language plpgsql immutable
as $$
declare
    marked text collate "C" := replace(line collate "C", ' ' || number || ' ', ' # ');
begin
    if marked like any(array[
        '% http # %', '%statuscode # %', '% sqlstate # %', '% errorcode # %', '% status code # %',
        '% error code # %', '% response code # %', '%httperror # %', '% http error # %', '%httpstatus # %',
        '% http status # %', '% http/1 _ # %', '% http/2 # %', '% http/2 0 # %', '% pgcode # %',
        '% smtp # %', '% smtp error # %', '% sql state # %', '%responsecode # %', '%httpcode # %'
    ]) then
        return marked not like '% # ms %';
    end if;

    -- A bare number is weak evidence, good only for a status that is retried: "GET /orders -> 503".
    if number in ('429', '500', '502', '503', '504')
        and replace(message collate "C" || '$', number, '#') like any(array[
            '%-> #%', '%: #$', '%: # {%', '%: # [%', '% (#)%', '% [#]%'
        ])
        and marked like any(array['% http%', '% api %', '% get %', '% post %', '% server %', '% upstream %'])
        and not marked like any(array['%id # %', '% line # %', '% port # %', '% limit # %', '% count # %'])
    then
        return true;
    end if;

    -- These also come before counts ("returned 404 rows"), so what follows has to fit as well.
    return marked like any(array[
        ' # %', '% status # %', '% code # %', '%error # %', '%exception # %', '% returned # %', '% got # %',
        '% received # %', '% response # %', '% responded # %', '% responded with # %', '% failed with # %',
        '% failed # %', '% answered # %', '% replied # %', '% status of # %', '% returned a # %',
        '% got a # %', '% with a # %', '% # response %', '% # status %',
        '% # error %'
    ])
    and not marked like any(array[
        '% exit code # %', '% exit status # %', '% exited with % # %', '% zip code # %', '% postal code # %',
        '% area code # %', '% product code # %', '% keyerror # %'
    ])
    and (
        -- Neither a lower-case word nor more digits: "Error 404: no such page", "404 No such page".
        -- The same number in a path is an id, and has no say.
        replace(message collate "C", number, e'\x01') !~ e'(?:^|[^\\w/])\x01(?: [a-z]|[.,/:][0-9]|-[0-9a-z])'
        or marked like any(array[
            '% # for %', '% # from %', '% # on %', '% # while %', '% # when %', '% # after %', '% # with %',
            '% # error %', '% # response %', '% # status %', '% # body %', '% # message %'
        ])
    );
end
$$;
