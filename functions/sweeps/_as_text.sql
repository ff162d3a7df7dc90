-- An expression for a column of the source, `r`, as text that is the same in every time zone.
create or replace function mend._as_text(s mend._source, column_name text) returns text
language plpgsql stable as $$
begin
    return case
        when column_name is null then 'null::text'
        when mend._column_type(mend._relation(s), column_name) = 'timestamp with time zone'
            then format($sql$(r.%I at time zone 'UTC')::text || '+00'$sql$, column_name)
        else format('r.%I::text', column_name)
    end;
end;
$$;
