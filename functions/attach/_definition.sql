-- A digest of what makes a row one of a queue's failures. Two looks can be compared only if they agree in it.
create or replace function mend._definition(t mend._table) returns text
language sql stable as $$
    select hashtextextended(row(
        (t.source).schema_name, (t.source).table_name, (t.source).capture, (t.source).status_column,
        (t.source).failed_statuses, (t.watch).key_from, (t.watch).org_from, (t.watch).only_when,
        case when (t.source).key_column is null then (t.watch).failed_when end,
        case when (t.source).key_column is null then (t.watch).done_when end,
        case when (t.source).key_column is null then (t.watch).cancelled_when end, (t.watch).failed_since
    )::text, 0)::text;
$$;
