-- The coalesce keeps the planner from proving `token is not null` and scanning the index of all leases.
create or replace function mend._is_holder(token bigint, given_token bigint) returns boolean
language sql immutable as $$
    select coalesce(token = given_token, false);
$$;
