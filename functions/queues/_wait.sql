-- The wait after the nth failure, before jitter. The exponent is capped first, so nothing overflows.
create or replace function mend._wait(p mend.policy, n integer) returns interval
language sql immutable as $$
    select make_interval(secs => least(
        date_part('epoch', coalesce(p.max_delay, interval '100 years')),
        date_part('epoch', p.delay) * case
            when p.backoff = 'linear' then n
            when p.backoff = 'fixed' or p.factor = 1 then 1
            else power(p.factor::float8, least(n - 1, 50 / ln(p.factor::float8)))
        end
    ));
$$;
