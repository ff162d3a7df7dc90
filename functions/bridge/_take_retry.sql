-- As mend._hold_lease. A refusal sends that release's `claim` on to mend._admit.
create or replace function mend._take_retry(queue bigint) returns boolean
language sql immutable as $$
    select queue is null;
$$;
