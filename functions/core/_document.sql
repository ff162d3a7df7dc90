-- A payload or result, refused past 1 MB of text or 2,000 levels of nesting.
create or replace function mend._document(document jsonb, argument text) returns jsonb
language plpgsql stable as $$
begin
    if not mend._may_be_large(document) then
        return document;
    end if;

    if pg_column_size(document) > 2000 or pg_column_compression(document) is not null then
        -- Some way further down, PostgreSQL's own functions run out of stack.
        perform mend._at_most('the depth of ' || argument, 2001, 2000) where document @? 'strict $.**{2001}';
        -- A number such as 1e100000 is stored in a few bytes. This stops before many of them are written out.
        perform mend._at_most('the size in bytes of ' || argument, n.digits, 1048576)
        from (
            select sum(length(v::text)) over (rows unbounded preceding) as digits
            from pg_catalog.jsonb_path_query(document, 'strict $.** ? (@.type() == "number")') v
        ) n
        where n.digits > 1048576;
    end if;
    if octet_length(document::text) > 1048576 then
        perform mend._at_most('the size in bytes of ' || argument, octet_length(document::text), 1048576);
    end if;
    return document;
end;
$$;
