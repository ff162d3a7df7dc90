-- A named argument whose value stays text whatever is in it. Null if there is no value.
create or replace function mend._argument(name text, value text) returns text
language sql stable as $$
    select case when value is not null then name || ' => ' || mend._literal(value, null) end;
$$;
