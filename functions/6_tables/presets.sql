-- A preset holds the arguments of `mend.watch` for the table of a known job library, such as Oban or River. Each preset
-- is a function in presets/ that returns a JSON object, and mend._preset_for picks the one for a table and fills in the
-- table's names. docs/CONTRIBUTING.md has the recipe for adding one.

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

-- The job libraries that pg_mend knows, each as an object with the keys below. A list of columns is one string, with
-- spaces between the names.
--
--   name, versions  Strings: what to call the preset, and what it was written for.
--   table           A regular expression for the whole of the table's name. A group in it is a prefix that the
--                   library's other tables have too.
--   signatures      An array of lists of columns. A table with that name and all the columns of any one list is the
--                   library's, of whatever version.
--   columns         The list of columns that the settings use.
--   tables, functions
--                   Arrays of the names that the settings use in the table's schema. If one of these or of `columns` is
--                   missing, the table gets a problem and no settings.
--   note            A sentence that a person should read.
--   settings        An object of values for the arguments of mend.watch. Each is a string, except in `'retry', false`,
--                   which makes a preset that only observes. There are three more that only a preset can give:
--                     retry_query   a statement in place of retry_set, over {rows}, the locked rows to requeue;
--                     deleted_from  an expression that gives deleted_means for the vanished row whose key is {key};
--                     unknown_when  a condition for a row that the preset does not understand, which is reported. It
--                                   compares an enum as text, since an older version's enum may lack a label.
--                   {schema}, {table} and the names of `tables` and `if_table` in braces stand for quoted names.
--                   White space is collapsed, also inside a literal.
--   if_column, if_table
--                   Objects that map the name of a column, or of a table in the same schema, to settings that override
--                   the others where it exists.
--
-- A time with no zone is given AT TIME ZONE 'UTC' only if the library guarantees that zone.
--
-- A preset's requeue must grant one more try to a row that has failed or is stuck, and never lower a limit on its
-- tries. It uses now() and not mend.now(), as the library's workers do. If another job has taken the row's unique key,
-- the requeue cancels the row instead. The cancellation must be written to the row: a test in cancelled_when would stop
-- being true when the other job ended, and the row would look newly failed.
create or replace function mend._presets() returns setof jsonb
language sql stable as $$
    values
    (mend._preset_celery()),
    (mend._preset_dbos()),
    (mend._preset_delayed_job()),
    (mend._preset_django_tasks_db()),
    (mend._preset_good_job()),
    (mend._preset_graphile_worker()),
    (mend._preset_hangfire()),
    (mend._preset_jobrunr()),
    (mend._preset_laravel()),
    (mend._preset_oban()),
    (mend._preset_odoo_queue_job()),
    (mend._preset_pg_boss()),
    (mend._preset_pgqueuer()),
    (mend._preset_procrastinate()),
    (mend._preset_que()),
    (mend._preset_river()),
    (mend._preset_solid_queue()),
    (mend._preset_symfony_messenger());
$$;

-- What a preset uses and does not find, in words, or null. `present` lists the table's columns.
create or replace function mend._preset_lacks(preset jsonb, present text[], schema_name text, prefix text) returns text
language sql stable as $$
    select string_agg(lack.what, ', ')
    from (
        select 'column ' || c from string_to_table(preset ->> 'columns', ' ') c where c <> all (present)
        union all
        select format('table %I', prefix || t) from jsonb_array_elements_text(preset -> 'tables') t
        where not mend._has_table(schema_name, prefix || t)
        union all
        select format('function %I', f) from jsonb_array_elements_text(preset -> 'functions') f
        where not exists (
            select from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = p.pronamespace
            where n.nspname = schema_name and p.proname = f::name)
    ) as lack (what);
$$;

-- Whether a schema has a table of this name. It asks the catalogs, since to_regclass() needs a right on the schema.
create or replace function mend._has_table(schema_name text, table_name text) returns boolean
language sql stable as $$
    select exists (
        select from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
        where n.nspname = schema_name and c.relname = table_name::name);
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
    for value in
        select jsonb_array_elements_text(preset -> 'tables')
        union all
        select t from jsonb_object_keys(preset -> 'if_table') t where mend._has_table(schema_name, prefix || t)
    loop
        settings := settings || coalesce(preset -> 'if_table' -> value, '{}');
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
