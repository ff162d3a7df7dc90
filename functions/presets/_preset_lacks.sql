-- What a preset uses and does not find, in words, or null. `present` lists the table's columns.
-- Names are looked up in the catalogs, since to_regclass() needs a right on the schema.
create or replace function mend._preset_lacks(preset jsonb, present text[], schema_name text, prefix text) returns text
language sql stable as $$
    select string_agg(lack.what, ', ')
    from (
        select 'column ' || c from string_to_table(preset ->> 'columns', ' ') c where c <> all (present)
        union all
        select format('table %I', prefix || t) from jsonb_array_elements_text(preset -> 'tables') t
        where not exists (
            select from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
            where n.nspname = schema_name and c.relname = (prefix || t)::name)
        union all
        select format('function %I', f) from jsonb_array_elements_text(preset -> 'functions') f
        where not exists (
            select from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = p.pronamespace
            where n.nspname = schema_name and p.proname = f::name)
    ) as lack (what);
$$;
