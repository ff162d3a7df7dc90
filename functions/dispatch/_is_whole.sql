-- Whether every task of a queue is of this org and site.
create or replace function mend._is_whole(q mend._queue, org text, site text) returns boolean
language sql immutable as $$
    select (org is null or org is not distinct from q.org) and (site is null or site is not distinct from q.site);
$$;
