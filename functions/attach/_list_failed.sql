-- Reads the keys of a table's failed and stuck rows: all of them, or those that failed after `since`.
-- `is_first` says that the table is being registered, so that whatever has failed is an old failure.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._list_failed(t mend._table, since timestamptz, is_first boolean) returns mend._listing
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    l constant mend._look := t.look;
    read_before constant bigint := mend._rows_scanned(t.relation);
    columns constant text := format(
        '%s as key, %s as org, %s as site, %s as mark', t.key, t.org, mend._name_from(w.site_from), t.mark);
    listing mend._listing;
    is_new text;
begin
    listing.is_whole := since is null;
    listing.is_filtered := row_security_active(t.relation);
    listing.is_unique := t.is_unique;
    listing.definition := mend._definition(t);
    listing.horizon := pg_snapshot_xmin(pg_current_snapshot());

    -- With no earlier look of this kind to compare with, a failure is new if all that can be known of its age says so.
    if not is_first and l.looked_at is not null and listing.definition is distinct from l.definition then
        is_new := nullif(concat_ws(' and ',
            case when w.failed_since is not null then format('%s >= %L', t.mark, l.looked_at) end,
            case when mend._is_local(t.relation) and has_table_privilege(t.relation, 'select')
                then format(
                    'age(xmin) between -1000000 and age(%L::xid) - %s',
                    l.looked_in::xid, (w.failed_since is null)::integer)
            end), '');
    end if;

    -- Each piece of SQL comes quoted from the function that makes it, or is the caller's own.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        with r as materialized (
            select %2$s, %3$s as is_new from %1$s where %4$s and %5$s
            union all
            select %2$s, true from %1$s where %6$s
        )
        select
            array_agg(key), array_agg(org) filter (where $1), array_agg(site) filter (where $2),
            array_agg(mark) filter (where $3), array_agg(is_new) filter (where $4),
            (select count(*) from r where key is null)
        from r where key is not null
        $sql$,
        t.relation, columns, coalesce(is_new, 'false'), t.is_failed,
        case when since is null then 'true' else format(e'(%s\n) >= %L::timestamptz', w.failed_since, since) end,
        t.is_stuck)
    into listing.keys, listing.orgs, listing.sites, listing.marks, listing.are_new, listing.keyless_rows
    using w.org_from is not null, w.site_from is not null, num_nonnulls(w.failed_since, w.stuck_after) > 0,
        listing.definition is distinct from l.definition;

    listing.rows_read := mend._rows_scanned(t.relation) - read_before;
    if listing.rows_read > 50000 + 5 * coalesce(cardinality(listing.keys), 0) then
        listing.advice := mend._index_for(t);
    end if;
    return listing;
end;
$$;
