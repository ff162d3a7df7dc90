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
