-- A condition that picks the rows with these keys and, if given, orgs.
--
-- It names the values outright. An index can then serve it whatever the statistics say, and postgres_fdw and
-- Citus can send it to their shards, which they could not do with a join.
create or replace function mend._rows_with(t mend._table, keys text[], orgs text[]) returns text
language plpgsql stable as $$
declare
    last constant integer := cardinality(t.key_parts);
    any_of constant text := '%s = any (%L::%s[])';
begin
    if (t.watch).org_from is null then
        orgs := null;
    end if;
    if last = 1 and orgs is null then
        return format(any_of, t.key_parts[1], keys, t.key_types[1]);
    end if;

    -- One arm for each value of the leading columns.
    return (
        select '(' || string_agg(arm.condition, ' or ') || ')'
        from (
            select k.prefix || format(any_of, t.key_parts[last], array_agg(k.value), t.key_types[last])
            from (
                select
                    case when last = 1 then u.key else u.key::jsonb ->> (last - 1) end,
                    concat(
                        (
                            select string_agg(format(
                                '%s = %L::%s and ', t.key_parts[n], u.key::jsonb ->> (n - 1), t.key_types[n]), '')
                            from generate_series(1, last - 1) n
                        ),
                        case when orgs is not null then format('%s is not distinct from %L and ', t.org, u.org) end)
                from unnest(keys, orgs) u (key, org)
            ) k (value, prefix)
            group by k.prefix
        ) arm (condition)
    );
end;
$$;
