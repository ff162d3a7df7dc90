-- The queue with `org` and `site` set to those of a source row, made fit to store.
create or replace function mend._as_row(q mend._queue, r mend._row) returns mend._queue
language plpgsql immutable as $$
begin
    q.org := coalesce(q.org, left(replace(r.org, chr(31), ' '), 200));
    q.site := coalesce(q.site, left(replace(r.site, chr(31), ' '), 200));
    return q;
end;
$$;
