-- Counts are kept in tenths of their window.
create or replace function mend._bucket(span interval, moment timestamptz) returns timestamptz
language sql immutable as $$
    select pg_catalog.date_bin(span / 10, moment, 'epoch');
$$;
