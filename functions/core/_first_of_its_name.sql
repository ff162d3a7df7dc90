-- A step that is repeated in one attempt is `send`, `send#2` and so on. This is `send` for all of them.
create or replace function mend._first_of_its_name(step text) returns text
language sql immutable as $$
    select case when strpos(step, '#') > 1 then regexp_replace(step, '#[0-9]+$', '') else step end;
$$;
