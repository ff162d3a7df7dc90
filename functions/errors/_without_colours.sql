-- A text without the escape codes that colour it on a terminal.
create or replace function mend._without_colours(raw text) returns text
language sql immutable parallel safe
as $$
    select case
        when strpos(raw collate "C", e'\x1b') = 0 then raw
        else regexp_replace(raw collate "C", $re$\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)?$re$, '', 'g')
    end
$$;
