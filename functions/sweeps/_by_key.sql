-- An object from each key to its source row, or to just its version.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._by_key(s mend._source, for_org text, keys text[], whole_row boolean) returns jsonb
language plpgsql stable as $$
declare
    found_rows jsonb;
begin
    -- Each piece of SQL comes quoted from the function that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        'select jsonb_object_agg(%s, %s) from %s r where %s', mend._as_text(s, s.key_column),
        case when whole_row then 'to_jsonb(r.*)' else mend._as_text(s, s.version_column) end,
        mend._relation(s), mend._among(s, for_org))
    into found_rows using keys;
    return found_rows;
end;
$$;
