create or replace function mend.now() returns timestamptz
language sql volatile as $$
    select pg_catalog.clock_timestamp();
$$;

comment on function mend.now is
'The clock that every decision reads. To move time in a test database, replace it as its owner.';

create or replace function mend.version() returns text
language sql stable as $$
    select '@version@';
$$;

comment on function mend.version is 'The installed release of pg_mend.';

-- The last migration applied. It is code and not a row, so a restore has nothing to collide with.
create or replace function mend._migration() returns integer
language sql stable as $$
    select '@migration@';
$$;

-- A checksum of the script that installed all this, by which the same script knows that it has nothing to do.
create or replace function mend._digest() returns text
language sql stable as $$
    select '@digest@';
$$;
