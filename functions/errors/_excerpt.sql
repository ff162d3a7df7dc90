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
