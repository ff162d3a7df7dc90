-- An expression that reads a mend._row from `alias`, a row of `relation`. Capture runs it with the owner's
-- rights, so it must call nothing of a user's. concat() goes through each type's output function, where a
-- cast or to_jsonb() might not. A column that is gone reads as null, because `r.name` would call name(r).
create or replace function mend._row_reader(s mend._source, relation regclass, alias text) returns text
language plpgsql stable as $$
declare
    wanted constant text[] := array[
        s.key_column, s.status_column, s.error_column, s.title_column, s.owner_column, s.org_column, s.site_column];
    present constant text[] := array(
        select a.attname::text from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attname = any (wanted::name[]) and not a.attisdropped);
    c text;
    fields text[];
begin
    foreach c in array wanted loop
        fields := fields || case
            when c = any (present) then format('nullif(concat(%s.%I), %L)', alias, c, '')
            else 'null'
        end;
    end loop;
    return format('row(%s)::mend._row', array_to_string(fields, ', '));
end;
$$;
