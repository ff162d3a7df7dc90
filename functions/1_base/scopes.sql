-- Scopes, which say where a setting or a grant applies. A scope is everything, one org, one site of an org, or the
-- sites of one name in every org. Tables store it as a scope key, the text that mend._scope_key makes, and the type
-- mend._scope holds the same org and site as two fields. A setting is found by looking up the keys from
-- mend._enclosing, and access is checked by passing the caller's keys to mend._covers or mend._overlaps.

-- The key of a scope. It is '' for everything, and otherwise the org, followed by chr(31) and the site if there is one.
create or replace function mend._scope_key(org text, site text) returns text
language sql immutable as $$
    select coalesce(org, '') || coalesce(pg_catalog.chr(31) || site, '');
$$;

-- The scope of a call on a queue: the queue's own org and site where it has them, and otherwise those of the call.
create or replace function mend._scope_in(q mend._queue, org text, site text) returns mend._scope
language sql immutable as $$
    select row(coalesce(q.org, org), coalesce(q.site, site))::mend._scope;
$$;

-- The keys of the four scopes that can contain this org and site, widest first. A key is null if it needs an org or
-- site that is null. Look settings up one key at a time, because with `scope = any (...)` the planner may read the
-- settings of every org.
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

-- Whether a row of this org and site is to be pruned under `retention`. The row must lie within the caller's scopes,
-- and the narrowest of its scopes that has a retention period must have the period `retention.keep`. `retention.keeps`
-- maps each scope key to its period.
create or replace function mend._is_governed_by(retention mend._retention_rule, org text, site text) returns boolean
language sql immutable as $$
    select mend._covers(retention.callers_scopes, org, site) and coalesce(
        retention.keeps ->> (org || pg_catalog.chr(31) || site), retention.keeps ->> (pg_catalog.chr(31) || site),
        retention.keeps ->> org, retention.keeps ->> '', ''
    ) = retention.keep;
$$;
