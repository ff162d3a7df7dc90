-- What keeps a source from working as it was registered, or null. It reads only the catalogs.
-- With no `role`, rights are not checked.
create or replace function mend._drift(s mend._source, role text) returns text
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    name constant text := format('%I.%I', s.schema_name, s.table_name);
    written constant text[] := array[s.status_column, s.attempted_at_column] || s.touch_columns || s.clear_columns;
    c text;
begin
    if relation is null then
        return format('%s no longer exists', name);
    elsif role is not null and to_regrole(quote_ident(role)) is null then
        return format('role %I no longer exists', role);
    elsif not has_schema_privilege(role, s.schema_name, 'usage') then
        return format('role %I may not use schema %I', role, s.schema_name);
    elsif s.key_column is null and not has_any_column_privilege(role, relation, 'select') then
        return format('role %I may not read %s', role, name);
    end if;

    foreach c in array array_remove(written || array[
        s.key_column, s.org_column, s.site_column,
        s.error_column, s.title_column, s.owner_column, s.version_column, s.order_column
    ], null) loop
        if mend._column_type(relation, c) is null then
            return format('%s has no column %I', name, c);
        elsif c in (s.key_column, s.status_column, s.org_column)
            and not has_column_privilege(role, relation, c, 'select')
        then
            return format('role %I may not read column %I of %s', role, c, name);
        elsif c = any (written) and not has_column_privilege(role, relation, c, 'update') then
            return format('role %I may not update column %I of %s', role, c, name);
        end if;
    end loop;

    select v into c
    from pg_catalog.pg_attribute a, unnest(s.failed_statuses || s.retry_status || s.done_statuses) v
    where a.attrelid = relation and a.attname = s.status_column
        and not (select bool_or(e.enumlabel = v) from pg_catalog.pg_enum e where e.enumtypid = a.atttypid);
    if found then
        return format('column %I of %s no longer has the value %L', s.status_column, name, c);
    end if;

    if s.capture and 2 > (
        select count(*) from pg_catalog.pg_trigger t
        where t.tgrelid = relation and t.tgname = any ((mend._trigger_names(s))[1:2])
            and t.tgenabled in ('O', 'A')
    ) then
        return format('the capture triggers on %s are missing or disabled', name);
    end if;
    return null;
end;
$$;
