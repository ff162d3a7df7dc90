-- What attach was told, as the arguments of watch that mean the same. A column that the caller may not read is
-- left out: the trigger reads it, and the poller needs only the key, the status and the org.
create or replace function mend._as_watch(s mend._source) returns mend._watch
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    w mend._watch;
    cancelled text[];
begin
    w := jsonb_populate_record(w, (
        select jsonb_object_agg(c.argument, format('concat(%I)', c.name))
        from (values
            ('error_from', s.error_column), ('title_from', s.title_column), ('owner_from', s.owner_column),
            ('org_from', s.org_column), ('site_from', s.site_column)
        ) c (argument, name)
        where c.name is not null and has_column_privilege(relation, c.name, 'select')));
    w.key_from := quote_ident(s.key_column);
    w.failed_when := mend._has_status(s, quote_ident(s.table_name), s.failed_statuses);
    w.done_when := mend._has_status(s, quote_ident(s.table_name), s.done_statuses);

    -- Of an enum, only the labels that it has can be named.
    select array_agg(v.status order by v.status) into cancelled
    from pg_catalog.pg_attribute a
    join pg_catalog.pg_type y on y.oid = a.atttypid
    cross join lateral (
        select unnest('{cancelled,canceled}'::text[]) where y.typcategory = 'S'
        union all
        select e.enumlabel::text from pg_catalog.pg_enum e
        where e.enumtypid = y.oid and mend._fold(e.enumlabel) in ('cancelled', 'canceled')
    ) v (status)
    where a.attrelid = relation and a.attname = s.status_column and mend._fold(v.status) <> all (
        select mend._fold(named) from unnest(s.failed_statuses || s.retry_status || s.done_statuses) named);
    if cancelled is not null then
        w.cancelled_when := mend._has_status(s, quote_ident(s.table_name), cancelled);
    end if;
    w.retry := true;
    return w;
end;
$$;
