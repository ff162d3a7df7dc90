-- An error's message, masked and cut to 8 kB. A trace that is too long loses its frames first, or the cut would take
-- the causes in its middle.
create or replace function mend._clean_message(raw text) returns text
language sql stable
as $$
    select mend._clean(
        case when octet_length(raw) > 8192 then array_to_string(mend._errors_in(raw), e'\nCaused by: ') else raw end,
        8192)
$$;
