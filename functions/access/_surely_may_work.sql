-- A quick yes for the hot path, without the walk over memberships. A no leaves the question to
-- mend._scopes, since the caller may be a gateway's user.
create or replace function mend._surely_may_work(org text, site text) returns boolean
language sql stable as $$
    select mend._serves_everyone(mend._rank('worker')) or mend._role_may_work(org, site);
$$;
