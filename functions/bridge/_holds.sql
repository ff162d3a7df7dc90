-- As mend._hold_lease. Any hold sends that release's `claim` on to mend._admit.
create or replace function mend._holds(queue bigint, for_step text) returns text[]
language sql immutable as $$
    select array[queue::text, for_step];
$$;
