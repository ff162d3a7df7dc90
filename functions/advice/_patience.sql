-- How long a policy goes on retrying, before jitter.
create or replace function mend._patience(p mend.policy) returns interval
language sql immutable as $$
    select least(p.max_age, coalesce(sum(mend._wait(p, n)), interval '0'))
    from pg_catalog.generate_series(1, least(p.max_attempts - 1, 1000)) as n;
$$;
