-- Puts due rows back until `ends_at`. Nobody knows how slow a table's triggers are, so it starts with a few rows, and
-- takes more as it learns their pace. Those that it does not get to stay due.
create or replace function mend._put_back_in_time(t mend._table, due mend._due, wanted integer, ends_at timestamptz)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    began_at constant timestamptz := clock_timestamp();
    size constant integer := cardinality(due.task_ids);
    first integer := 1;
    last integer := 32;
    deeds mend._deed[];
begin
    perform set_config('mend.refusals', '0', true);
    loop
        deeds := deeds || array(
            select s::mend._deed
            from mend._visit_rows(
                t, (due.task_ids[first:last], due.keys[first:last], due.orgs[first:last]), 'put_back',
                began_at + interval '1 second') v
            cross join mend._settle_rows(t.queue, v.finding, v.ids, v.code, v.message, v.details) s);
        exit when last >= size or mend._has_refused_enough() or clock_timestamp() >= ends_at;
        first := last + 1;
        last := last + least(16 * last, ceil(last
            * extract(epoch from ends_at - clock_timestamp()) / extract(epoch from clock_timestamp() - began_at))
        )::integer;
        last := greatest(first, last);
    end loop;

    return query
    select * from unnest(deeds)
    union all
    select case when mend._has_refused_enough() then 'later' else 'more' end, 0
    -- Rows that are locked would only be met again.
    where mend._has_refused_enough() or last < size
        or size = wanted and exists (select from unnest(deeds) d where d.action <> 'still_failed');
end;
$$;
