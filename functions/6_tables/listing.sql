-- Lists the failed rows of a job table, with the caller's rights. For most rows the listing has only a key and a time.
-- A row that may have changed since the last read also gets a signature, which is a few hashes of what the row says.
-- compare.sql tells a new failure from an old one by those.

-- Lists the keys of a table's failed and stuck rows. If `since` is given, rows that failed before it are left out.
-- `is_first` says that the table is being registered. If it has never been read, every failure in it is an old one.
-- Otherwise it is attached again, perhaps after a time with no trigger, and this read is a baseline.
--
-- In a table of this server, the rows that may have changed are those with a recent xmin, and those in a file that the
-- last read did not see, as after a TRUNCATE or an ATTACH PARTITION. A view or a shard gives no such sign, so its rows
-- are signed only with `signs_all`.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._list_failed(t mend._table, since timestamptz, is_first boolean, signs_all boolean)
returns mend._listing
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    l constant mend._read_state := t.read_state;
    tables constant regclass[] := array(select t.relation union select p.relid from pg_partition_tree(t.relation) p);
    scanned_before constant bigint[] := array(select pg_stat_get_xact_tuples_returned(r) from unnest(tables) r);
    signature constant record := mend._signature_of(t);
    columns constant text := format(
        '%s as key, %s as org, %s as site, %s as row_time', t.key, t.org, mend._name_from(w.site_from), t.row_time);
    listing mend._listing;
    is_rewritten text;
    is_in_new_file text;
    is_listed constant text := t.is_failed
        || case when since is null then '' else format(e' and (%s\n) >= %L::timestamptz', w.failed_since, since) end;
    is_in_part text;
    failed_rows text;
begin
    listing.listed_at := mend.now();
    listing.began_at := clock_timestamp();
    listing.is_whole := since is null;
    listing.is_first := is_first and l.definition is null;
    listing.is_unique := t.is_unique;
    listing.has_local_times := t.has_local_times;
    listing.definition := mend._definition(t);
    listing.column_types := signature.column_types;
    listing.signature_basis := signature.basis;
    listing.is_baseline := is_first or listing.definition is distinct from l.definition
        or coalesce(listing.column_types <> l.column_types, false);
    listing.horizon := pg_snapshot_xmin(pg_current_snapshot());
    if not listing.is_baseline and not l.wants_backfill then
        listing.buckets := mend._next_part(l);
    end if;
    is_in_part := mend._part_condition(t.key, listing.buckets);

    if mend._is_local(t.relation) and has_table_privilege(t.relation, 'select') then
        listing.files := array(select f from unnest(tables) r, pg_relation_filenode(r) f where f is not null);
        -- Under another definition, a failure from any time since the first registration may have been missed.
        is_rewritten := format('age(xmin) <= age(%L::xid)', case
            when listing.definition <> l.definition then l.first_horizon else l.horizon end::xid)
            -- A migration may load old failures in the transaction that registers the table.
            || case when listing.is_baseline then
                format(' and xmin <> %L::xid and xmin <> %L::xid', l.read_xact::xid, l.first_horizon::xid)
            else '' end;
        is_in_new_file := format(
            'tableoid = any (%L::oid[])',
            array(select r::oid from unnest(tables) r where pg_relation_filenode(r) <> all (l.files)));
    end if;
    -- Rows that share a key are signed together or not at all.
    listing.is_signed := signs_all or listing.is_baseline or l.wants_backfill or listing.buckets is not null
        or listing.signature_basis is distinct from l.signature_basis
        or (is_rewritten is null or not t.is_unique) and (l.failed_rows <= 100 or mend._is_inspection_due(l));

    failed_rows := format(
        'select %s, case when %s then row(%s, false, %s, %s, 1)::mend._row_facts end as facts from %s where %s and %s',
        columns,
        case when listing.is_signed then 'true' when t.is_unique then coalesce(
            is_rewritten || ' or ' || is_in_new_file, 'false') else 'false' end,
        signature.expression, coalesce(is_rewritten, 'null'), coalesce(is_in_new_file, 'null'), t.relation, is_listed,
        is_in_part);
    if listing.is_signed and not t.is_unique then
        failed_rows := format(
            $sql$
            select key, org, min(site) as site, max(row_time) as row_time, row(
                row(
                    bit_xor(((facts).signature).error_hash), sum(((facts).signature).attempts),
                    bit_xor(((facts).signature).time_hash), bit_xor(((facts).signature).content_hash),
                    min(((facts).signature).basis)),
                false, bool_or((facts).is_rewritten), bool_or((facts).is_in_new_file), count(*)
            )::mend._row_facts as facts
            from (%s offset 0) r
            group by key, org
            $sql$, failed_rows);
    end if;

    -- Every piece of this SQL was quoted by the function that made it, or is an argument of mend.watch.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        with r as materialized (
            %s
            union all
            select %s, row(null, true, null, null, 1)::mend._row_facts from %s where %s and %s
        )
        select * from (select
            array_agg(key), array_agg(org) filter (where $1), array_agg(site) filter (where $2),
            array_agg(row_time) filter (where $3), array_agg(facts),
            count(*) filter (where (facts).copies > 1),
            (select coalesce(sum(coalesce((facts).copies, 1)), 0) from r where key is null)
        from r where key is not null) part, (%s) others
        $sql$,
        failed_rows, columns, t.relation, t.is_stuck, is_in_part,
        case when listing.buckets is null then 'select null, null' else format(
            'select array_agg(%s), array_agg(%s) filter (where $1) from %s where %s or %s',
            t.key, t.org, t.relation, is_listed, t.is_stuck) end)
    into listing.keys, listing.orgs, listing.sites, listing.row_times, listing.facts, listing.shared_keys,
        listing.keyless_rows, listing.all_keys, listing.all_orgs
    using w.org_from is not null, w.site_from is not null, num_nonnulls(w.failed_since, w.stuck_after) > 0;

    if listing.is_baseline and not listing.is_first and listing.keys is null then
        execute format('select not exists (select from %s)', t.relation) into listing.is_empty;
    end if;

    listing.failed_rows := coalesce(cardinality(listing.all_keys), cardinality(listing.keys), 0)::bigint;
    -- A part reads the table once more, for the keys.
    listing.rows_read := mend._rows_scanned(tables, scanned_before) / (1 + num_nonnulls(listing.buckets));
    if listing.rows_read > 50000 + 5 * listing.failed_rows then
        listing.advice := mend._index_for(t);
    end if;
    return listing;
end;
$$;

-- SQL for a row's mend._signature. It reads columns and runs none of the user's expressions, one of which could raise
-- an error on a single row and so hide all the others.
--
--   error_hash    The columns that hold the error.
--   attempts      The application's count of attempts, if a column is named like one.
--   time_hash     The times of the job's own life, such as created_at, finished_at or the one that marks it as failed.
--                 Any other time, such as updated_at or archived_at, changes when a person edits the row.
--   content_hash  The rest, but for the columns of unique indexes, so that it survives a change of key.
--
--   basis         Which columns the first three were made from, since a migration may change that.
--
-- Keys and row times can be compared only if they have the same `column_types`.
create or replace function mend._signature_of(
    t mend._table, out expression text, out basis integer, out column_types text
)
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    error_names constant text[] := mend._identifiers(
        concat_ws(' ', w.error_from, w.error_type_from, w.http_status_from, w.traceback_from));
    key_names constant text[] := mend._identifiers(w.key_from);
    time_names constant text[] := mend._identifiers(w.failed_since);
    unique_columns constant smallint[] := array(
        select unnest(i.indkey::smallint[]) from pg_catalog.pg_index i where i.indrelid = t.relation and i.indisunique);
begin
    select
        format(
            $sql$row(
                hashtextextended(nullif(concat(null, %s), ''), 0), %s,
                hashtextextended(nullif(concat_ws(',', null, %s), ''), 0), hashtextextended(concat_ws(',', '', %s), 0),
            $sql$,
            coalesce(string_agg(c.name, ', ') filter (where c.role = 'error'), 'null'),
            coalesce(min(c.name) filter (where c.role = 'attempts'), 'null'),
            coalesce(string_agg(c.name, ', ') filter (where c.role = 'time'), 'null'),
            coalesce(string_agg(c.name, ', ') filter (where c.role = 'content'), 'null')),
        hashtext(concat(string_agg(c.name || c.type, ',') filter (where c.role in ('error', 'attempts', 'time')))),
        concat(string_agg(c.type::text, ',') filter (where c.is_compared))
    into expression, basis, column_types
    from (
        select
            quote_ident(a.attname) as name, a.atttypid::regtype as type,
            a.attname::text = any (key_names || time_names) as is_compared,
            case
                when a.attname::text = any (key_names) then null
                when a.atttypid in ('timestamptz'::regtype, 'timestamp'::regtype) then case
                    when a.attname::text ~* 'creat|insert|queued|start|finish|complet|fail|attempt|process|ended|error'
                        or strpos(lower(replace(w.failed_when, '"', '')), lower(a.attname) || ' is not null') > 0
                        then 'time' end
                when a.attname::text = any (error_names) then 'error'
                when coalesce(error_names, '{}') = '{}' and a.attname::text ~* 'error|exception' then 'error'
                when a.attnum = any (unique_columns) then null
                when a.atttypid in ('smallint'::regtype, 'integer'::regtype, 'bigint'::regtype)
                    and a.attname::text ~* '^(num_?)?(attempt|retry|try|attempts|retries|tries)(_?count)?$'
                    then 'attempts'
                else 'content'
            end as role
        from pg_catalog.pg_attribute a
        where a.attrelid = t.relation and a.attnum > 0 and not a.attisdropped
            and has_column_privilege(t.relation, a.attnum, 'select')
        order by a.attnum
        -- concat_ws takes 100 arguments at most.
        limit 95
    ) c;
    expression := expression || basis || ')::mend._signature';
end;
$$;

-- How many rows this backend has read from `tables` by sequential scan since their counts were `before`. A parallel
-- scan leaves most of its rows to other processes, so a long scan is taken to have read the whole table.
create or replace function mend._rows_scanned(tables regclass[], before bigint[]) returns bigint
language plpgsql as $$
begin
    return (
        select sum(case
            when n.own < 10000 then n.own
            else greatest(
                n.own, pg_stat_get_live_tuples(u.relation),
                (select c.reltuples::bigint from pg_catalog.pg_class c where c.oid = u.relation))
        end)::bigint
        from unnest(tables, before) u (relation, earlier)
        cross join lateral (select pg_stat_get_xact_tuples_returned(u.relation) - u.earlier) n (own)
    );
end;
$$;

-- What the last read found wrong with the keys of a table's failed rows, or null.
create or replace function mend._key_problem(l mend._read_state) returns text
language sql stable as $$
    select coalesce(
        'failed rows with an empty or null key are not followed: ' || nullif(l.keyless_rows, 0),
        'keys that several failed rows share, so that none of them is requeued: ' || nullif(l.shared_keys, 0));
$$;
