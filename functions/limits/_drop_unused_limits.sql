create or replace function mend._drop_unused_limits() returns void
language sql as $$
    delete from mend._limit as l where not exists (select from mend._limited as g where g.limit_id = l.limit_id);
$$;
