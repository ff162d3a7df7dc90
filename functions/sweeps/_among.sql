-- A condition that keeps a source, `r`, to one org's rows with the keys in $1.
create or replace function mend._among(s mend._source, for_org text) returns text
language plpgsql stable as $$
begin
    return format(
        'r.%I = any ($1::%s[]) and %s', s.key_column, mend._column_type(mend._relation(s), s.key_column),
        mend._in_org(s, for_org));
end;
$$;
