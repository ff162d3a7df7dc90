-- A page of source rows after the bookmark, in a stable order, read with the caller's rights.
-- With `keys`, only those rows.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._read_items(
    s mend._source, for_org text, bookmark text[], page_size integer, keys text[] default null
)
returns mend._item[]
language plpgsql as $$
declare
    relation constant regclass := mend._relation(s);
    key constant text := format('r.%I', s.key_column);
    last_key constant text := format('%L::%s', bookmark[2], mend._column_type(relation, s.key_column));
    sort constant text := 'r.' || quote_ident(s.order_column);
    items mend._item[];
begin
    -- Each piece of SQL comes quoted from the function that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        select array(
            select row(%10$s, %3$s, %4$s, %5$s)::mend._item
            from %1$s r
            where %2$s is not null and %6$s and %7$s
            order by %8$s
            limit %9$L
        )
        $sql$,
        relation, key,
        mend._as_text(s, s.version_column),
        coalesce('r.' || quote_ident(s.attempted_at_column), 'null'),
        coalesce(sort || '::text', 'null'),
        case when keys is null then mend._in_org(s, for_org) else mend._among(s, for_org) end,
        case
            when bookmark is null then 'true'
            when sort is null then format('%s > %s', key, last_key)
            when bookmark[2] is null then format('%s is null', sort)
            when bookmark[1] is null then format('%s is null and %s > %s', sort, key, last_key)
            else format(
                '(%s, %s) > (%L::%s, %s)',
                sort, key, bookmark[1], mend._column_type(relation, s.order_column), last_key)
        end,
        concat_ws(', ', sort, key), page_size, mend._as_text(s, s.key_column))
    into items using keys;

    -- Rows with no order value come last, and a row comparison never reaches them.
    if bookmark[1] is not null and cardinality(items) < page_size then
        return items || mend._read_items(s, for_org, array[null, null], page_size - cardinality(items));
    end if;
    return items;
end;
$$;
