-- Replaces the matches of a masking pattern. Each is slow, so a text that has more than 16 ends after the 16th.
create or replace function mend._mask_matches(raw text, pattern text, replacement text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    mark constant text := e'\x01end\x01';
    done text := '';
    rest text collate "C" := raw;
    place integer;
begin
    for n in 1..17 loop
        rest := regexp_replace(rest, pattern, replacement || mark);
        place := strpos(rest, mark);
        if place = 0 then
            return done || rest;
        end if;
        exit when n = 17;
        done := done || mend._head(rest, place - 1);
        rest := right(rest, 1 - place - length(mark));
    end loop;
    return done || ' [truncated]';
end
$$;
