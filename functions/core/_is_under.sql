-- Whether a row is the caller's to prune, and this rule is the one that decides how long it is kept. The narrowest of
-- its scopes that has a retention decides.
create or replace function mend._is_under(reach mend._reach, org text, site text) returns boolean
language sql immutable as $$
    select mend._covers(reach.callers_scopes, org, site) and coalesce(
        reach.keeps ->> (org || pg_catalog.chr(31) || site), reach.keeps ->> (pg_catalog.chr(31) || site),
        reach.keeps ->> org, reach.keeps ->> '', ''
    ) = reach.keep;
$$;
