-- A condition that keeps a source, `r`, to one org's rows.
create or replace function mend._in_org(s mend._source, for_org text) returns text
language sql stable as $$
    select case
        when s.org_column is null then 'true'
        else format('r.%I = %L::%s', s.org_column, for_org, mend._column_type(mend._relation(s), s.org_column))
    end;
$$;
