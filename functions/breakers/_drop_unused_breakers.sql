-- Drops those of these breakers that have nothing behind them, with their counts.
create or replace function mend._drop_unused_breakers(ids bigint[]) returns void
language plpgsql as $$
declare
    gone bigint[];
begin
    with dropped as (
        delete from mend._breaker b
        where b.breaker_id = any (ids)
            and not exists (select from mend._guard g where g.breaker_id = b.breaker_id offset 0)
        returning b.breaker_id
    )
    select array_agg(d.breaker_id) into gone from dropped d;
    perform mend._drop_counts(gone);
end;
$$;
