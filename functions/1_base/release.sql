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

-- What mend._checksums gave at the end of the installation, by name. The installer replaces this body.
create or replace function mend._released_checksums() returns jsonb
language sql stable as $$
    select '{}'::jsonb;
$$;

-- A checksum of each function's body and attributes, from those parts of the catalog that a dump and a later PostgreSQL
-- keep as they are. Users may replace the clock.
create or replace function mend._checksums() returns table (name text, checksum text)
language sql stable as $$
    select
        p.proname::text,
        encode(substr(sha256(convert_to(
            concat_ws(' ', p.prosecdef, p.provolatile, p.proisstrict, p.proconfig, p.proargnames, p.prosrc), 'UTF8'
        )), 1, 6), 'hex')
    from pg_catalog.pg_proc as p
    where p.pronamespace = 'mend'::regnamespace and p.proname not in ('now', '_released_checksums');
$$;

-- The functions that are missing or are not as they were installed, or null if there are none.
create or replace function mend._changed_functions() returns text[]
language sql stable as $$
    select array_agg(c.key order by c.key)
    from (
        select r.key, r.value from jsonb_each_text(mend._released_checksums()) as r
        except
        select s.name, s.checksum from mend._checksums() as s
    ) as c;
$$;
