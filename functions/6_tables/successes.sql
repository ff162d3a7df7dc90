-- Counts the successes of a watched table, so that breakers, retry budgets and the rule for one task's 403 judge it by
-- all its work. A row that never fails has no task, and there is no trigger to report it. So just before new failures
-- are recorded, and once an hour, the poller reads the table's newest rows and counts those that are newly done. An
-- idle poll reads nothing for this.

-- SQL that sorts a table's rows by when they ran, latest first. A serial key gives that through its index. Any other,
-- such as a UUID or one that starts with the org, says nothing of it, so there the order is that of the transactions
-- that wrote the rows. That reads the whole table, and so is not done to a large one that a poll reads by an index.
-- An age far below zero is that of a row so old that its transaction id has wrapped around.
create or replace function mend._latest_first(t mend._table) returns text
language sql stable as $$
    select concat(
        case
            when
                not (cardinality(t.key_types) = 1 and t.key_types <@ '{smallint,integer,bigint}')
                and mend._is_local(t.relation) and has_table_privilege(t.relation, 'select')
                and sum(greatest(c.reltuples, 0)) <= 100000 + 2 * coalesce((t.read_state).rows_read, 0)
                then 'age(xmin) < -1000000, age(xmin), '
        end,
        array_to_string(t.key_parts, ' desc, '), ' desc'
    )
    from pg_catalog.pg_class as c
    where c.relkind <> 'p'
        and c.oid = any (t.relation || array(select p.relid from pg_partition_tree(t.relation) as p));
$$;

-- Counts the rows that have succeeded since the last count, among the latest `window_rows` that are done or failed.
-- Where a success deletes its row, it goes by the table's count of deletions, which names no org.
--
-- A failure is superseded if a later row of its org, site and kind has succeeded. It then counts toward a breaker's
-- failure rate, but not toward its failures in a row.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._count_table_successes(t mend._table, window_rows integer) returns void
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    done_keys bigint[];
    successes mend._call[];
    success_keys text[];
    trailing_keys text[];
    deleted_rows bigint;
begin
    if w.done_when is not null then
        -- Every piece of this SQL was quoted by the function that made it, or is an argument of mend.watch.
        perform 'pragma:disable:security_warnings';
        execute format(
            $sql$
            with newest as materialized (
                select row_number() over () as place, r.*, hashtextextended(r.key, 0) as hash
                from (
                    select %2$s as key, %3$s as org, %4$s as site, %5$s as kind, %6$s as is_done, %7$s as is_failed
                    from %1$s where %8$s and (%10$L or %6$s or %7$s) order by %9$s limit $1
                ) r
            ),
            -- Behind the last count's oldest row are rows that it did not reach, which may have been done long ago. A
            -- count that reached every row ends its keys with 0. One that met only failures stopped at those.
            reach as (
                select case
                    when 0 = any ($2) then $1
                    when $2 = '{}' then min(place) filter (where is_failed)
                    else coalesce(max(place) filter (where (hash in (select unnest($2))) is true), $1)
                end as place
                from newest
            ),
            marked as (
                select *, bool_or(is_success) over (partition by org, site, kind order by place) as is_superseded
                from (
                    select *, is_done and (hash in (select unnest($2))) is not true
                        and place <= (select place from reach) as is_success
                    from newest
                ) n
            )
            select
                coalesce(array_agg(hash) filter (where is_done), '{}')
                    || case when count(*) < $1 then '{0}'::bigint[] end,
                array_agg(row(org, site, kind, null, null, null, null, null, null)::mend._call)
                    filter (where is_success),
                array_agg(key) filter (where is_success),
                array_agg(key) filter (where is_failed and is_superseded is not true)
            from marked
            $sql$,
            t.relation, t.key, t.org, mend._name_from(w.site_from), mend._name_from(w.kind_from),
            mend._expression(w.done_when, 'boolean'), t.is_failed, mend._expression(w.only_when, 'boolean', 'true'),
            mend._latest_first(t),
            -- A shard that is asked only for finished rows may sort them all, so there the waiting ones are read too.
            not mend._is_local(t.relation))
        into done_keys, successes, success_keys, trailing_keys using window_rows, (t.read_state).done_keys;
    end if;
    if w.deleted_means = 'done' and w.org_from is null then
        select sum(pg_stat_get_tuples_deleted(r.relid) + pg_stat_get_xact_tuples_deleted(r.relid))::bigint
        into deleted_rows
        from (select t.relation union select p.relid from pg_partition_tree(t.relation) p) r (relid);
    end if;
    perform mend._save_table_successes(t.queue, successes, success_keys, trailing_keys, done_keys, deleted_rows);
end;
$$;

-- The half of mend._count_table_successes that needs the owner's rights. The first count only sets the starting point.
-- A row that has failed before is left out on both sides: its task counts its success, and it runs out of order.
create or replace function mend._save_table_successes(
    queue text, successes mend._call[], success_keys text[], trailing_keys text[], new_done_keys bigint[],
    new_deleted_rows bigint
)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    l constant mend._read_state := (select x from mend._read_state x where x.queue_id = q.queue_id);
    part record;
    orgs text[];
begin
    for part in
        select coalesce(q.org, s.org) as org, coalesce(q.site, s.site) as site, s.step, count(*) as n
        from rows from (unnest(success_keys), unnest(successes)) s (key)
        left join lateral mend._known(q.queue_id, coalesce(q.org, s.org), s.key) k on true
        where l.done_keys is not null and k.key is null
        group by 1, 2, 3
        union all
        select q.org, q.site, null, least(new_deleted_rows - l.deleted_rows, 1000000)
        where new_deleted_rows > l.deleted_rows
    loop
        continue when not mend._covers(scopes, part.org, part.site);
        perform mend._count_row_successes(q, part.org, part.site, part.step, part.n::integer);
        orgs := orgs || coalesce(part.org, '');
    end loop;

    update mend._pending_failure s set is_superseded = true
    where q.has_breakers and s.queue_id = q.queue_id and coalesce(s.org, '') = any (orgs)
        and (s.key in (select unnest(trailing_keys))) is not true
        and (select k.key from mend._known(q.queue_id, s.org, s.key) k) is null;
    update mend._read_state x set done_keys = new_done_keys, deleted_rows = new_deleted_rows
    where x.queue_id = q.queue_id and (x.done_keys, x.deleted_rows) is distinct from (new_done_keys, new_deleted_rows);
end;
$$;
