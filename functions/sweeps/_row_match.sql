-- A condition that matches a row of the table, `r`, to a task, `d`.
--
-- Where an index leads with the key, it is written so that it cannot be hashed. The planner would
-- otherwise read the whole table for each batch, which makes clearing a backlog quadratic.
create or replace function mend._row_match(s mend._source) returns text
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    is_indexed constant boolean := exists (
        select from pg_catalog.pg_index i
        join pg_catalog.pg_attribute a on a.attrelid = i.indrelid and a.attnum = i.indkey[0]
        where i.indrelid = relation and a.attname = s.key_column::name and i.indisvalid and i.indpred is null
            and i.indcollation[0] = a.attcollation and pg_index_column_has_property(i.indexrelid, 1, 'search_array'));
begin
    return format(
        case when is_indexed then 'r.%I = any (array[d.key::%s])' else 'r.%I = d.key::%s' end,
        s.key_column, mend._column_type(relation, s.key_column)
    ) || case when s.org_column is null then '' else format(' and concat(r.%I) = concat(d.org)', s.org_column) end;
end;
$$;
