-- The errors that a text tells of, from the one raised last down to its root cause. Never empty.
create or replace function mend._errors_in(whole text) returns text[]
language plpgsql immutable
as $$
declare
    rest text collate "C" := case when octet_length(whole) > 131072 then mend._head(whole, 131072) else whole end;
    chain text[];
begin
    -- Each colour costs, so a text with thousands is read at its ends.
    if strpos(rest, e'\x1b') > 0 then
        rest := mend._without_colours(
            case when split_part(rest, e'\x1b', 4000) = '' then rest else mend._excerpt(rest, 4000) end);
    end if;
    -- Each value costs, and no error has thousands.
    if left(ltrim(rest, e' \n'), 2) = any (array['[{', '["', '{"', e'[\n', e'{\n', '[ ', '{ '])
        and split_part(rest, ',', 2000) = ''
    then
        begin
            -- A column of type jsonb[], read as text.
            rest := coalesce(mend._without_colours(mend._from_json(case
                when rest like '{"{%' then (select jsonb_agg(e) from unnest(rest::jsonb[]) e)
                else mend._title_as_message(rest)::jsonb
            end, 0)), rest);
        exception when data_exception or program_limit_exceeded or feature_not_supported then
            -- It only began like JSON, or escapes a character that the database's encoding lacks.
            null;
        end;
    end if;
    if rest not like all (array[e'%\n%', '% ---> %', e'%\072in %', '%.php%']) then
        return array[rest];
    end if;

    -- No trace has lines this short, and each line costs.
    if octet_length(rest) > 8192 and octet_length(replace(mend._head(rest, 8000), e'\n', '')) < 7600 then
        rest := mend._excerpt(rest, 4000);
    end if;
    chain := mend._without_frames(rest);
    return case
        when cardinality(chain) = 0 then array[rest]
        when cardinality(chain) > 4 then chain[1:1] || chain[cardinality(chain) - 2:]
        else chain
    end;
end
$$;
