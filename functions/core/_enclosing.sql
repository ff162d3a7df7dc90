-- Every scope that holds something of this org and site, widest first. Those that do not apply are null.
-- Look settings up one scope at a time: given `scope = any (...)`, the planner may read those of every org instead.
create or replace function mend._enclosing(org text, site text) returns text[]
language sql immutable as $$
    select array['', org, pg_catalog.chr(31) || site, org || pg_catalog.chr(31) || site];
$$;
