-- An attached table's source with its statuses checked against the table, and spelt as it stores them.
create or replace function mend._with_statuses(s mend._source, relation regclass) returns mend._source
language plpgsql stable as $$
declare
    written constant text[] := s.status_column || s.touch_columns || s.clear_columns;
    c text;
begin
    perform mend._require(
        (select r.relkind in ('r', 'p') from pg_catalog.pg_class r where r.oid = relation),
        'source', relation::text, 'a table');

    s.failed_statuses := array(
        select mend._status(relation, s.status_column, v, 'failed_status')
        from unnest(coalesce(s.failed_statuses, '{failed}')) v);
    s.retry_status := mend._status(relation, s.status_column, coalesce(s.retry_status, 'pending'), 'retry_status');
    s.done_statuses := array(
        select mend._status(relation, s.status_column, v, 'done_status')
        from unnest(coalesce(s.done_statuses, '{completed}')) v);

    perform mend._require(false, 'status', a, 'only one of failed, retry and done')
    from unnest(s.retry_status || s.done_statuses) a, unnest(s.failed_statuses) b
    where lower(a) = lower(b);
    perform mend._require(false, 'status', a, 'only one of failed, retry and done')
    from unnest(s.done_statuses) a
    where lower(a) = lower(s.retry_status);

    foreach c in array written loop
        perform mend._require(
            c <> s.key_column and cardinality(array_positions(written, c)) = 1, 'column', c,
            'only one of the key, the status, a touched column and a cleared column');
    end loop;
    perform mend._require(false, 'column', a.attname::text, 'one that can be updated, not a generated one')
    from pg_catalog.pg_attribute a
    where a.attrelid = relation and a.attname = any (written) and a.attgenerated <> '';
    foreach c in array s.touch_columns loop
        perform mend._require(mend._is_time(relation, c), 'touch_columns', c, 'a timestamp or date column');
    end loop;
    perform mend._require(false, 'clear_columns', a.attname::text, 'a column that has a default or may be null')
    from pg_catalog.pg_attribute a
    where a.attrelid = relation and a.attname = any (s.clear_columns) and a.attnotnull and not a.atthasdef;
    return s;
end;
$$;
