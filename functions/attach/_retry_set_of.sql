-- The SET list that puts a row of an attached table back.
--
-- A column of text takes any spelling of the retry status, and workers select only their own. So it is spelt as the
-- column's default or its other rows spell it, or else in the case that every status in the table has.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._retry_set_of(s mend._source) returns text
language plpgsql as $$
declare
    relation constant regclass := mend._relation(s);
    statuses text[];
    spelling text;
begin
    select substring(pg_get_expr(d.adbin, d.adrelid) from '^''([^'']*)''::') into spelling
    from pg_catalog.pg_attrdef d
    join pg_catalog.pg_attribute a on (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
    where d.adrelid = relation and a.attname = s.status_column;

    if mend._fold(spelling) is distinct from mend._fold(s.retry_status) then
        perform 'pragma:disable:security_warnings';
        execute format(
            'select array(select btrim(concat(%1$I)) from %2$s where %1$I is not null limit 1000)',
            s.status_column, relation)
        into statuses;
        select coalesce(
            mode() within group (order by v) filter (where lower(v) = lower(s.retry_status)),
            case
                -- Any other word was the registrant's own choice.
                when s.retry_status <> 'pending' then s.retry_status
                when bool_and(v = upper(v)) then 'PENDING'
                when bool_and(v = initcap(v)) then 'Pending'
                else 'pending'
            end)
        into spelling from unnest(statuses) v;
    end if;
    if spelling <> s.retry_status then
        spelling := mend._status(relation, s.status_column, spelling, 'retry_status');
    end if;

    return array_to_string(
        format('%I = %L', s.status_column, spelling)
        || array(select format('%I = %L::timestamptz', c, mend.now()) from unnest(s.touch_columns) c)
        || array(select format('%I = default', c) from unnest(s.clear_columns) c), ', ');
end;
$$;
