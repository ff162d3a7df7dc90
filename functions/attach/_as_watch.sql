-- What attach was told, as the arguments of watch that mean the same. A column that the caller may not read is
-- left out: the trigger reads it, and the poller needs only the key, the status and the org.
create or replace function mend._as_watch(s mend._source) returns mend._watch
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    w mend._watch;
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
    w.retry := true;
    return w;
end;
$$;
