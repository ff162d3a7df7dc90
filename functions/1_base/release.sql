-- The clock, and the facts by which the installer knows what is installed. sql/build.sh fills in the values written
-- between @ signs. They are functions and not rows of a table, so that restoring a dump into a fresh install has no row
-- to collide with.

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

-- The number of the last migration applied.
create or replace function mend._migration() returns integer
language sql stable as $$
    select '@migration@';
$$;

-- A checksum of the script that installed this release. A script that finds its own checksum here skips the upgrade.
create or replace function mend._digest() returns text
language sql stable as $$
    select '@digest@';
$$;
