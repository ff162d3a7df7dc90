-- The columns that `key_from` lists, or null if it is an expression.
create or replace function mend._key_columns(relation regclass, key_from text) returns text[]
language plpgsql stable as $$
declare
    identifier constant text := $re$"(?:[^"]|"")+"|[^\s",(){}]+$re$;
begin
    if key_from !~ format($re$^[\s({]*(%1$s)(\s*,\s*(%1$s))*[\s)}]*\Z$re$, identifier) then
        return null;
    end if;
    return (
        select case when count(a.attname) = count(*) then array_agg(a.attname::text order by m.place) end
        from regexp_matches(key_from, identifier, 'g') with ordinality m (typed, place)
        left join pg_catalog.pg_attribute a on a.attrelid = relation and a.attnum > 0 and not a.attisdropped
            and (lower(m.typed[1]) = a.attname or m.typed[1] = '"' || replace(a.attname, '"', '""') || '"')
    );
end;
$$;
