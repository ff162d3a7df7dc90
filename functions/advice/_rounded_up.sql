-- A span rounded up to whole seconds, minutes or hours, as text that reads as the same interval under any setting.
create or replace function mend._rounded_up(span interval) returns text
language sql immutable as $$
    select n || ' ' || unit || case when n = 1 then '' else 's' end
    from (values ('hour', 3600), ('minute', 60), ('second', 1)) as u (unit, seconds)
    cross join lateral greatest(ceil(extract(epoch from span) / seconds), 1) as n
    where span is not null and (n > 5 or seconds = 1 or n * seconds = extract(epoch from span))
    order by seconds desc
    limit 1;
$$;
