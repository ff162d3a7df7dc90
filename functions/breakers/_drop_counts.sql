-- Drops the counts of breakers and retry budgets that are gone.
create or replace function mend._drop_counts(meters bigint[]) returns void
language sql as $$
    delete from mend._tally as t where t.meter_id = any(meters);
$$;
