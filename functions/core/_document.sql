-- A payload or result, refused past 1 MB.
create or replace function mend._document(document jsonb, argument text) returns jsonb
language plpgsql stable as $$
begin
    -- The limit is on the text, which is costly to make; what is this small cannot come near it.
    if pg_column_size(document) > 1000 then
        perform mend._at_most('the size in bytes of ' || argument, octet_length(document::text), 1048576);
    end if;
    return document;
end;
$$;
