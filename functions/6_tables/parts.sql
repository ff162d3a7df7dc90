-- Divides the read of a job table into parts, once a statement_timeout has cut it off. Keys are hashed into 1,024
-- buckets, and a part lists and compares the failed rows of a range of those. Of all the other failed rows it lists
-- only the keys, since a row in this part may be an old failure that had a key in another. The read counts as done only
-- with its last part, and then as of its first. A baseline is never divided, because it pairs all rows with all
-- entries.

-- Whether a key, or its mend._indexable form, is in one of `buckets`. Null stands for all of them.
create or replace function mend._is_in_part(key text, buckets int4range) returns boolean
language sql immutable as $$
    select buckets is null or buckets @> (hashtext(left(key, 100) collate "C") & 1023);
$$;

-- The same as SQL text, for a table on a server that may not have pg_mend. A row with no key is in the first part.
create or replace function mend._part_condition(key text, buckets int4range) returns text
language sql stable as $$
    select case when buckets is null then 'true' else format(
        '%L::int4range @> coalesce(hashtext(left(%s, 100) collate "C") & 1023, 0)', buckets, key) end;
$$;

-- The buckets that a table's next read covers, or null if it need not be divided.
create or replace function mend._next_part(l mend._read_state) returns int4range
language sql stable as $$
    select int4range(b.first, least(b.first + l.buckets_at_once, 1024))
    from (select coalesce(upper((l.parts_read).buckets), 0)) as b (first)
    where (b.first > 0 or l.buckets_at_once < 1024) and mend._statement_timeout() is not null;
$$;

-- Makes a table's parts a sixteenth as large, after one was cut off.
create or replace function mend._divide_read(queue text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
begin
    update mend._read_state l set buckets_at_once = greatest(coalesce(l.buckets_at_once, 1024) / 16, 1)
    where l.queue_id = q.queue_id;
end;
$$;

-- Adds a part to those before it, and returns one listing that stands for them all, without their rows. The next part
-- is twice as large if this one was quick.
create or replace function mend._add_part(l mend._read_state, part mend._listing) returns mend._listing
language plpgsql as $$
declare
    earlier constant mend._listing := l.parts_read;
    is_quick constant boolean := clock_timestamp() - part.began_at < mend._statement_timeout() / 8;
begin
    part.row_times := case when array_position(earlier.row_times || part.row_times, null) > 0
        then '{null}'::timestamptz[] end;
    part := jsonb_populate_record(
        part, '{"keys": null, "orgs": null, "sites": null, "facts": null, "all_keys": null, "all_orgs": null}');
    if earlier.buckets is not null then
        -- The rows of the first part may have changed since, so the next read must look for changes from there.
        select earlier.listed_at, earlier.horizon, earlier.files, earlier.signature_basis
        into part.listed_at, part.horizon, part.files, part.signature_basis;
        part.is_whole := part.is_whole and earlier.is_whole;
        part.shared_keys := part.shared_keys + earlier.shared_keys;
        part.keyless_rows := part.keyless_rows + earlier.keyless_rows;
    end if;

    update mend._read_state x
    set parts_read = part, buckets_at_once = least(x.buckets_at_once * case when is_quick then 2 else 1 end, 1024)
    where x.queue_id = l.queue_id;
    return part;
end;
$$;
