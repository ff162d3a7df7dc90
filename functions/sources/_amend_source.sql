-- A source with the relation and columns that a call names, checked, over those it had.
create or replace function mend._amend_source(s mend._source, relation regclass, columns jsonb, reset text[])
returns mend._source
language plpgsql stable as $$
declare
    field record;
begin
    s := mend._point_at(s, relation);
    for field in select * from unnest(reset) as name loop
        perform mend._word(field.name, 'reset', array(select jsonb_object_keys(columns)));
        s := jsonb_populate_record(s, jsonb_build_object(mend._fold(field.name), null));
    end loop;
    s := jsonb_populate_record(s, jsonb_strip_nulls(columns));
    s.key_column := coalesce(s.key_column, 'id');

    for field in select * from jsonb_each_text(to_jsonb(s)) where key like e'%\\_column' loop
        s := jsonb_populate_record(s, jsonb_build_object(field.key, mend._column(relation, field.value, field.key)));
    end loop;
    s.touch_columns := array(
        select mend._column(relation, coalesce(c, ''), 'touch_columns') from unnest(s.touch_columns) c);
    s.clear_columns := array(
        select mend._column(relation, coalesce(c, ''), 'clear_columns') from unnest(s.clear_columns) c);
    return s;
end;
$$;
