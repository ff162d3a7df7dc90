-- A status as the column stores it. Refuses one that its type or a CHECK on it alone would refuse,
-- after trying the same word in another case.
-- Not for gateways: it casts to the type of any column that it is given.
create or replace function mend._status(relation regclass, column_name text, given text, argument text) returns text
language plpgsql stable as $$
declare
    a pg_catalog.pg_attribute;
    checks text;
    spelling text;
    stored text;
begin
    select * into strict a from pg_catalog.pg_attribute s where s.attrelid = relation and s.attname = column_name;
    select coalesce(string_agg(format('(%s) is not false', pg_get_expr(c.conbin, c.conrelid)), ' and '), 'true')
    into checks
    from pg_catalog.pg_constraint c
    where c.conrelid = relation and c.contype = 'c' and c.conkey = array[a.attnum];

    foreach spelling in array array[
        btrim(given), mend._fold(given), upper(btrim(given)), initcap(btrim(given))
    ] || array(
        select e.enumlabel::text from pg_catalog.pg_enum e
        where e.enumtypid = a.atttypid and mend._fold(e.enumlabel) = mend._fold(given)
    ) loop
        begin
            -- The types and checks come from the catalog. The two casts differ if the column is too short.
            perform 'pragma:disable:security_warnings';
            execute format(
                'select rtrim(concat(%1$I)) from (select $1::%2$s as %1$I) r where %1$I = $1::%3$s and %4$s',
                column_name, format_type(a.atttypid, a.atttypmod), format_type(a.atttypid, -1), checks)
            into stored using spelling;
        exception when data_exception or integrity_constraint_violation then
            stored := null;
        end;
        exit when stored is not null;
    end loop;

    perform mend._require(stored is not null, argument, given, format(
        'a value that column %I of %s accepts; its type is %s',
        column_name, relation, format_type(a.atttypid, a.atttypmod)));
    return stored;
end;
$$;
