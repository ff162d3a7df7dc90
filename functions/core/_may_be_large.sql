-- The limit is on a document's text, which is costly to make. In 100 bytes there is room for seven numbers, and even
-- the longest seven are within it.
create or replace function mend._may_be_large(document jsonb) returns boolean
language sql stable as $$
    select coalesce(pg_column_size(document) > 100 or pg_column_compression(document) is not null, false);
$$;
