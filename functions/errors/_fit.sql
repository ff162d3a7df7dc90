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
