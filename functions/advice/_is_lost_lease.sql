-- Whether a failure is the one that mend._expire records for a lease that has run out.
create or replace function mend._is_lost_lease(message text) returns boolean
language sql immutable as $$
    select message is not distinct from 'lease expired: the worker stopped without reporting';
$$;
