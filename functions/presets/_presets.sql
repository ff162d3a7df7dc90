-- The job libraries that pg_mend knows, each as an object with these keys:
--
--   name, versions  What to call the preset, and what it was written for.
--   table           A pattern for the whole of the table's name. A group in it is a prefix that the library's other
--                   tables have too.
--   marks           Sets of columns. A table with that name and any one set is the library's, of whatever version.
--   columns, tables, functions
--                   What the settings use, in the table and in its schema. If one is missing, the version is unknown.
--   note            What a person should know.
--   settings        Values for the arguments of mend.watch, and two that only a preset can give:
--                     retry_query   a statement in place of retry_set, over {rows}, the locked rows to put back;
--                     deleted_from  'done' or 'cancelled' for the vanished row whose key is {key}.
--                   {schema}, {table} and each of `tables` in braces stand for quoted names.
--                   White space is collapsed, also inside a literal.
--   if_column       More settings, for a table that has the column named.
--
-- A put-back grants exactly one try, to a row that has failed or is stuck. It reads now(), as the library's workers do.
-- If another job has taken the row's unique key, it cancels the row instead. That has to be written: as part of
-- cancelled_when it would lapse when the other job ended, and the row would look newly failed.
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
