-- The preset that is `wanted`, or else the one that `relation` is recognized by, or else nulls. A table that lacks
-- something the preset uses gets a `problem` and no settings.
-- It reads only the catalogs, so it is safe to call with the owner's rights.
create or replace function mend._preset_for(
    relation regclass, wanted text, out name text, out settings jsonb, out note text, out problem text
)
language plpgsql stable as $$
declare
    present constant text[] := array(
        select a.attname::text from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attnum > 0 and not a.attisdropped);
    table_name text;
    schema_name text;
    preset jsonb;
    prefix text;
    missing text;
begin
    select c.relname::text, n.nspname::text into table_name, schema_name
    from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
    where c.oid = relation;

    if wanted is null then
        select p into preset from mend._presets() p
        where table_name ~ format('^(%s)$', p ->> 'table') and exists (
            select from jsonb_array_elements_text(p -> 'marks') m where string_to_array(m, ' ') <@ present);
    else
        select p into preset from mend._presets() p
        where replace(p ->> 'name', '_', '') = translate(mend._fold(wanted), '-_', '');
        perform mend._require(
            preset is not null, 'preset', wanted,
            (select 'one of ' || string_agg(p ->> 'name', ', ') from mend._presets() p));
    end if;
    if preset is null or table_name is null then
        return;
    end if;

    name := preset ->> 'name';
    note := preset ->> 'note';
    prefix := coalesce((regexp_match(table_name, format('^(%s)$', preset ->> 'table')))[2], '');
    missing := mend._preset_lacks(preset, present, schema_name, prefix);
    if missing is null then
        settings := mend._preset_settings(preset, present, schema_name, table_name, prefix);
    else
        problem := format(
            'The preset %s is for %s, and %I.%I lacks %s.',
            name, preset ->> 'versions', schema_name, table_name, missing);
    end if;
end;
$$;
