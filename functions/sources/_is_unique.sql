-- Whether a unique index makes sure that no two rows agree in all of these columns.
create or replace function mend._is_unique(relation regclass, column_names text[]) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pg_catalog.pg_index i
        where i.indrelid = relation and i.indisunique and i.indpred is null
            and (i.indkey::smallint[])[0:i.indnkeyatts - 1] <@ array(
                select a.attnum from pg_catalog.pg_attribute a
                where a.attrelid = relation and a.attname = any (column_names::name[]))
    );
end;
$$;
