-- mend._count_call, once for each kind of call in a batch.
create or replace function mend._count_calls(q mend._queue, calls mend._call[]) returns void
language plpgsql as $$
begin
    perform mend._count_call(q, c.org, c.site, c.step, c.class, c.probing, count(*)::integer)
    from unnest(calls) c
    group by c.org, c.site, c.step, c.class, c.probing;
end;
$$;
