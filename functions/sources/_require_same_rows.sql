-- Open tasks name their rows by key and org, so a queue that has some cannot be pointed at other rows.
-- Following a table or column that was renamed or made anew is fine.
create or replace function mend._require_same_rows(q mend._queue, s mend._source) returns void
language plpgsql stable as $$
begin
    perform mend._wrong_state(
        format(
            'queue %L has open tasks, which belong to rows of %I.%I by column %I',
            q.name, x.schema_name, x.table_name, x.key_column),
        'Let them close or resolve them first, or use another queue.')
    from mend._source x
    where x.queue_id = q.queue_id
        and (
            (x.org_column is null) <> (s.org_column is null)
            or (not (mend._door(q)).leases and mend._relation(x) <> mend._relation(s))
            or (x.key_column <> s.key_column and mend._column_type(mend._relation(x), x.key_column) is not null)
        )
        and exists (
            select from mend._task t where t.queue_id = q.queue_id and t.key is not null and t.closed_at is null
        );
end;
$$;
