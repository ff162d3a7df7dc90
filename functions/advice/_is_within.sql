-- Whether work of this org and site is among that which is being advised on: the org and site of `q`.
create or replace function mend._is_within(q mend._queue, org text, site text) returns boolean
language sql immutable as $$
    select (q.org is null or org = q.org) and (q.site is null or site = q.site);
$$;
