create or replace function mend._is_parked(t mend._task) returns boolean
language sql immutable as $$
    select t.state = 'waiting' and t.run_at = 'infinity';
$$;
