-- SQL that tests whether a row has one of these statuses. Text matches whatever its case or padding.
create or replace function mend._has_status(s mend._source, alias text, statuses text[]) returns text
language sql stable as $$
    select case
        when t.typcategory = 'S'
            then format(
                'lower(btrim(%s.%I::text collate "C")) = any (%L)',
                alias, s.status_column, lower(statuses::text collate "C")
            )
        else format(
            '%s.%I in (%s)', alias, s.status_column,
            (select string_agg(quote_literal(v), ', ') from unnest(statuses) as v)
        )
    end
    from pg_catalog.pg_attribute as a
    inner join pg_catalog.pg_type as t on a.atttypid = t.oid
    where a.attrelid = mend._relation(s) and a.attname = s.status_column;
$$;
