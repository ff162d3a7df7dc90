-- A preset holds the arguments of `mend.watch` for the table of a known job library, such as Oban or River. Each preset
-- is a function in presets/ that returns a JSON object, and mend._preset_for picks the one for a table and fills in the
-- table's names.
--
-- To add a library, write `mend._preset_<name>()` in a new file, presets/<name>.sql, and add it to the list in
-- mend._presets below, whose comment explains the keys. Then add a test to tests_pgtap/presets, and list the library in
-- docs/job-tables.md.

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
            select from jsonb_array_elements_text(p -> 'signatures') m where string_to_array(m, ' ') <@ present);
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

-- The job libraries that pg_mend knows, each as an object with these keys:
--
--   name, versions  What to call the preset, and what it was written for.
--   table           A pattern for the whole of the table's name. A group in it is a prefix that the library's other
--                   tables have too.
--   signatures      Sets of columns. A table with that name and any one set is the library's, of whatever version.
--   columns, tables, functions
--                   What the settings use, in the table and in its schema. If one is missing, the version is unknown.
--   note            What a person should know.
--   settings        Values for the arguments of mend.watch, and two that only a preset can give:
--                     retry_query   a statement in place of retry_set, over {rows}, the locked rows to requeue;
--                     deleted_from  'done' or 'cancelled' for the vanished row whose key is {key}.
--                   {schema}, {table} and each of `tables` in braces stand for quoted names.
--                   White space is collapsed, also inside a literal.
--   if_column       More settings, for a table that has the column named.
--
-- A preset's requeue must grant exactly one try to a row that has failed or is stuck. It uses now() and not mend.now(),
-- as the library's workers do. If another job has taken the row's unique key, the requeue cancels the row instead. The
-- cancellation must be written to the row: a test in cancelled_when would stop being true when the other job ended, and
-- the row would look newly failed.
create or replace function mend._presets() returns setof jsonb
language sql stable as $$
    values
    (mend._preset_celery()),
    (mend._preset_dbos()),
    (mend._preset_delayed_job()),
    (mend._preset_django_tasks_db()),
    (mend._preset_good_job()),
    (mend._preset_graphile_worker()),
    (mend._preset_laravel()),
    (mend._preset_oban()),
    (mend._preset_pg_boss()),
    (mend._preset_pgqueuer()),
    (mend._preset_procrastinate()),
    (mend._preset_que()),
    (mend._preset_river()),
    (mend._preset_solid_queue());
$$;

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

-- A preset's settings for one table, each on one line and with the names filled in. {rows} and {key} stay.
create or replace function mend._preset_settings(
    preset jsonb, present text[], schema_name text, table_name text, prefix text
) returns jsonb
language plpgsql stable as $$
declare
    settings jsonb := preset -> 'settings';
    names jsonb := jsonb_build_object('schema', quote_ident(schema_name), 'table', quote_ident(table_name));
    argument text;
    value text;
begin
    foreach value in array present loop
        settings := settings || coalesce(preset -> 'if_column' -> value, '{}');
    end loop;
    for value in select jsonb_array_elements_text(preset -> 'tables') loop
        names := names || jsonb_build_object(value, format('%I.%I', schema_name, prefix || value));
    end loop;

    for argument, value in select s.key, s.value #>> '{}' from jsonb_each(settings) s where s.key <> 'retry' loop
        value := btrim(regexp_replace(value, e'\\s+', ' ', 'g'));
        -- In one pass, because a name may itself look like a placeholder.
        select string_agg(coalesce(names ->> piece[2], piece[1]), '' order by n) into value
        from regexp_matches(value, '([{]([a-z_]+)[}]|[{]|[^{]+)', 'g') with ordinality as m (piece, n);
        settings := settings || jsonb_build_object(argument, value);
    end loop;
    return settings;
end;
$$;
