-- A name for a table's queue that is easy to type and is not among those `taken`.
create or replace function mend._free_queue_name(schema_name text, table_name text, taken text[]) returns text
language plpgsql immutable as $$
declare
    stem constant text := coalesce(nullif(btrim(regexp_replace(
        concat_ws('_', nullif(schema_name, 'public'), table_name) collate "C",
        '[[:punct:][:space:][:cntrl:]]+', '_', 'g'), '_'), ''), 'jobs');
    name text := stem;
    n integer := 1;
begin
    while name = any (taken) loop
        n := n + 1;
        name := stem || '_' || n;
    end loop;
    return name;
end;
$$;
