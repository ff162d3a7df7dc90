-- Drops those of these limits that have nothing under them.
create or replace function mend._drop_unused_limits(ids bigint[]) returns void
language plpgsql as $$
begin
    delete from mend._limit l
    where l.limit_id = any (ids) and not exists (select from mend._limited g where g.limit_id = l.limit_id offset 0);
end;
$$;
