-- A call of release 0.1 that waited for the upgrade goes on in its old body, which calls this by name.
create or replace function mend._hold_lease(id bigint, given_token bigint) returns mend._task
language sql as $$
    select mend._lock_lease(id, given_token);
$$;
