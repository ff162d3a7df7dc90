-- The one reading of an error: first which error matters, then which of its words are its own.
create or replace function mend._read_error(message text, error_type text default null) returns mend._reading
language plpgsql immutable
as $$
declare
    r mend._reading := row(message, null, message, null, null, null);
    chain text[];
    said text;
    part record;
begin
    if message is null then
        return r;
    end if;

    chain := mend._errors_in(message);
    r.message := chain[1];
    r.wording := null;
    -- Python's KeyError has its key for a message.
    if error_type like '%KeyError' and chain[1] not like '%KeyError%' then
        chain[1] := 'KeyError: ' || chain[1];
    end if;
    foreach said in array chain loop
        part := mend._without_values(mend._excerpt(said, 4000 / (cardinality(chain) + 1)));
        r.wording := concat_ws(' | ', r.wording, part.wording);
        r.names := concat(r.names, part.names);
        r.outer_wording := coalesce(r.outer_wording, part.wording);
    end loop;
    if cardinality(chain) > 1 then
        r.root_cause := said;
        r.root_wording := part.wording;
    end if;
    return r;
end
$$;
