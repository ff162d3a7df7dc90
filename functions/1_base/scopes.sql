create or replace function mend._scope_key(org text, site text) returns text
language sql immutable as $$
    select coalesce(org, '') || coalesce(pg_catalog.chr(31) || site, '');
$$;

-- The scope of a call on a queue: the queue's own org and site where it has them, and otherwise those of the call.
create or replace function mend._scope_in(q mend._queue, org text, site text) returns mend._scope
language sql immutable as $$
    select row(coalesce(q.org, org), coalesce(q.site, site))::mend._scope;
$$;

-- Every scope that holds something of this org and site, widest first. Those that do not apply are null.
-- Look settings up one scope at a time: given `scope = any (...)`, the planner may read those of every org instead.
create or replace function mend._enclosing(org text, site text) returns text[]
language sql immutable as $$
    select array['', org, pg_catalog.chr(31) || site, org || pg_catalog.chr(31) || site];
$$;

-- Whether this org and site lie wholly within one of the scopes.
create or replace function mend._covers(scopes text[], org text, site text) returns boolean
language sql immutable as $$
    select scopes && mend._enclosing(org, site);
$$;

-- Whether any part of this org and site lies within one of the scopes.
create or replace function mend._overlaps(scopes text[], org text, site text) returns boolean
language sql immutable as $$
    select exists (
        select from pg_catalog.unnest(scopes) as s
        where s = '' or (
            (org is null or pg_catalog.split_part(s, pg_catalog.chr(31), 1) = org)
            and (site is null or pg_catalog.split_part(s, pg_catalog.chr(31), 2) in ('', site))
        )
    );
$$;

-- Whether a row is the caller's to prune, and this rule is the one that decides how long it is kept. The narrowest of
-- its scopes that has a retention decides.
create or replace function mend._is_governed_by(reach mend._retention_rule, org text, site text) returns boolean
language sql immutable as $$
    select mend._covers(reach.callers_scopes, org, site) and coalesce(
        reach.keeps ->> (org || pg_catalog.chr(31) || site), reach.keeps ->> (pg_catalog.chr(31) || site),
        reach.keeps ->> org, reach.keeps ->> '', ''
    ) = reach.keep;
$$;
