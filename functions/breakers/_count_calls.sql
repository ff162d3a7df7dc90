-- mend._count_call, once for each kind of call in a batch, in the order in which they first come.
create or replace function mend._count_calls(q mend._queue, calls mend._call[]) returns void
language plpgsql as $$
declare
    c record;
begin
    for c in
        select u.org, u.site, u.step, u.class, u.probing, u.was_suspect,
            max(u.retry_after) as retry_after, count(*) as n
        from unnest(calls) with ordinality u
        group by u.org, u.site, u.step, u.class, u.probing, u.was_suspect
        order by min(u.ordinality)
    loop
        perform mend._count_call(
            q, c.org, c.site, c.step, c.class, c.probing, c.n::integer, false, c.retry_after, c.was_suspect);
    end loop;
end;
$$;
