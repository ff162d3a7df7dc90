-- "1 task is", "2,000 tasks are".
create or replace function mend._counted(n bigint, one text, many text) returns text
language sql stable as $$
    select pg_catalog.to_char(n, 'FM999,999,999,990') || ' ' || case when n = 1 then one else many end;
$$;
