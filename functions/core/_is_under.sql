-- Whether a row is the caller's to prune, and this rule is the one that decides how long it is kept.
create or replace function mend._is_under(reach mend._reach, org text, site text) returns boolean
language sql immutable as $$
    select
        mend._covers(reach.callers_scopes, org, site)
        and mend._covers(array[reach.scope], org, site)
        and not mend._covers(reach.overridden, org, site);
$$;
