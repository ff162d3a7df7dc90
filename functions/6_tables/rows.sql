-- Goes to the rows of some tasks or sightings, to `check` on them, `read` their details or `requeued` those that
-- have failed, and sorts them by what it finds. To the findings of mend._find_rows it adds `requeued`, `locked`
-- and `refused`.
--
-- If a row raises or keeps it waiting, the batch is halved until that row stands alone, and the others go on.
create or replace function mend._visit_rows(t mend._table, due mend._row_keys, purpose text, give_up_at timestamptz)
returns table (finding text, ids bigint[], details mend._row_details[], code text, message text)
language plpgsql as $$
declare
    size constant integer := cardinality(due.task_ids);
    half constant integer := size / 2;
    requeued bigint[] := array[]::bigint[];
    findings mend._finding[];
begin
    if purpose = 'requeue' and mend._has_refused_enough() then
        return;
    end if;

    -- mend._rows_with can have an arm for each row of such a table, and every row is tested against them all.
    -- And the keys that mend._requeue_rows has locked must fit in a hash table.
    if size <= (case when cardinality(t.key_parts) = 1 and (t.watch).org_from is null then 10000 else 500 end) then
        begin
            if purpose = 'requeue' then
                requeued := mend._requeue_rows(t, due);
            end if;
            if cardinality(requeued) = size and (t.watch).stuck_after is null then
                return query select 'requeued', requeued, null::mend._row_details[], null, null;
                return;
            end if;
            findings := array(select f from mend._find_rows(t, due, purpose = 'read', requeued) f);
        exception
            when connection_exception or insufficient_resources or read_only_sql_transaction then
                raise;
            when lock_not_available or transaction_rollback then
                -- At READ COMMITTED a 40001 comes from a foreign server, and is one more way to be locked.
                if purpose <> 'requeue' or sqlstate = '40001'
                    and current_setting('transaction_isolation') <> 'read committed'
                then
                    raise;
                end if;
                perform set_config('mend.lock_timeouts', (mend._lock_timeouts() + 1)::text, true);
                if size = 1 or mend._lock_timeouts() > 32 or clock_timestamp() > give_up_at then
                    findings := array[row('locked', due.task_ids, null)::mend._finding];
                end if;
            when others or assert_failure then
                perform set_config('mend.refusals', (current_setting('mend.refusals')::integer + 1)::text, true)
                where purpose = 'requeue';
                if size = 1 then
                    return query select 'refused', due.task_ids, null::mend._row_details[], sqlstate, sqlerrm;
                    return;
                end if;
        end;
    end if;

    if findings is not null then
        return query
        select
            case when f.finding = 'failed' and purpose = 'requeue' then 'locked' else f.finding end,
            f.ids, f.details, null, null
        from unnest(findings) f;
        return;
    end if;

    return query
    select * from mend._visit_rows(t, (due.task_ids[1:half], due.keys[1:half], due.orgs[1:half]), purpose, give_up_at)
    union all
    select * from mend._visit_rows(
        t, (due.task_ids[half + 1:], due.keys[half + 1:], due.orgs[half + 1:]), purpose, give_up_at);
end;
$$;

-- Whether a table has refused as many UPDATEs as one poll will try. Each costs a transaction id.
create or replace function mend._has_refused_enough() returns boolean
language sql volatile as $$
    select coalesce(nullif(current_setting('mend.refusals', true), ''), '0')::integer >= 250;
$$;

-- Gives failed rows one more try, and returns the tasks whose rows it changed.
--
-- The application may hold a row and want its task, so this does not wait for it. A locked row is skipped where
-- the table allows that, and any other wait is cut short.
-- Not for gateways: it writes to the table that it is given.
create or replace function mend._requeue_rows(t mend._table, due mend._row_keys) returns bigint[]
language plpgsql set lock_timeout = '50ms' as $$
declare
    w constant mend._watch := t.watch;
    row_join constant record := mend._row_join(t);
    keys constant text := array_to_string(t.key_parts, ', ');
    chosen text := format('%s and (%s or %s)', mend._rows_with(t, due.keys, due.orgs), t.is_failed, t.is_stuck);
    is_local constant boolean := mend._is_local(t.relation);
    -- Null without Citus.
    propagation constant text := case when not is_local then current_setting('citus.propagate_set_commands', true) end;
    is_update constant boolean := num_nonnulls(w.retry_query, w.retry_function) = 0;
    patience constant text := case when mend._lock_timeouts() < 2 then '50ms' else '1ms' end;
    plan text;
    is_ambiguous boolean;
    changed mend._row_keys;
begin
    perform set_config('lock_timeout', patience, true);
    if propagation is not null then
        -- Only this statement takes a setting to Citus's workers.
        perform set_config('citus.propagate_set_commands', 'local', true);
        execute format('set local lock_timeout = %L', patience);
    elsif is_local and has_any_column_privilege(t.relation, 'update') then
        -- IS TRUE keeps this a hashed list, where a join could be planned as a nested loop.
        chosen := format(
            '%1$s and ((%2$s) in (select %2$s from %3$s where %1$s for no key update skip locked)) is true',
            chosen, keys, t.relation);
    end if;

    -- Each piece of SQL comes quoted from the function that makes it, or is the caller's own.
    perform 'pragma:disable:security_warnings';

    -- An UPDATE that postgres_fdw cannot send whole goes row by row, by ctid. If the shard's table has partitions,
    -- that also overwrites the row in the same place of each other one.
    if is_update and not is_local and exists (
        select from pg_catalog.pg_foreign_table f
        where f.ftrelid = any (t.relation || array(select p.relid from pg_partition_tree(t.relation) p))
    ) then
        execute format(e'explain (verbose, format json) update %s set %s\nwhere %s', t.relation, w.retry_set, chosen)
        into plan;
    end if;
    if strpos(plan, 'WHERE ctid = $1') > 0 then
        execute format(
            'select true from %1$s where ctid = any (array(select ctid from %1$s where %2$s)) '
            'group by tableoid, ctid having count(*) > 1',
            t.relation, chosen)
        into is_ambiguous;
        if is_ambiguous then
            raise exception 'postgres_fdw cannot send this UPDATE whole, and would change another partition''s row too'
                using errcode = 'feature_not_supported';
        end if;
    end if;

    execute format(
        $sql$
        with r as materialized (%s)
        select
            array_agg(d.id) filter (where r.k1 is not null and d.id is not null),
            array_agg(d.key) filter (where r.k1 is not null and d.id is not null),
            array_agg(d.org) filter (where r.k1 is not null and d.id is not null)
        from %s
        $sql$,
        case
            when is_update then format(
                e'update %s set %s\nwhere %s returning %s', t.relation, w.retry_set, chosen, row_join.columns)
            else format('select %s from %s where %s', row_join.columns, t.relation, chosen)
        end,
        row_join.joined)
    into changed.task_ids, changed.keys, changed.orgs using due.task_ids, due.keys, due.orgs;

    if w.retry_query is not null and changed.task_ids is not null then
        execute replace(w.retry_query, '{rows}', format(
            '(select * from %s where %s and (%s or %s))',
            t.relation, mend._rows_with(t, changed.keys, changed.orgs), t.is_failed, t.is_stuck));
    elsif w.retry_function is not null and changed.task_ids is not null then
        -- In a query that names the table, Citus would run the function on a worker.
        execute format('select %s(key) from unnest($1) key', w.retry_function) using changed.keys;
    end if;
    perform mend._check_constraints();
    if propagation is not null then
        -- There it would outlast this function.
        set local lock_timeout to default;
        perform set_config('citus.propagate_set_commands', propagation, true);
    end if;
    return coalesce(changed.task_ids, '{}');
end;
$$;

-- How often putting rows back has timed out on a lock in this transaction.
--
-- The application may be waiting for a row that the poll has written, and looks for a deadlock after deadlock_timeout.
-- The poller must not be waiting for it then. So only two waits of a poll are 50 ms long and the others 1 ms, and a
-- table gets about 30 of those, which is enough to single out a locked row in the largest batch.
create or replace function mend._lock_timeouts() returns integer
language sql stable as $$
    select coalesce(nullif(current_setting('mend.lock_timeouts', true), ''), '0')::integer;
$$;

-- Makes a deferred constraint fail here, where it can be caught, and not at the caller's commit.
-- SET CONSTRAINTS would last for the rest of their transaction, so it is rolled back once it has passed.
create or replace function mend._check_constraints() returns void
language plpgsql as $$
begin
    set constraints all immediate;
    raise sqlstate 'MN000';
exception when sqlstate 'MN000' then
    null;
end;
$$;

-- What has become of some rows: `failed` (or stuck), `done`, `cancelled`, `moved_on`, `gone` or `gone_as_done`.
-- Those just `requeued` are only that. The details have only the mark, unless `in_full`.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._find_rows(t mend._table, due mend._row_keys, in_full boolean, requeued bigint[])
returns setof mend._finding
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    row_join constant record := mend._row_join(t);
    if_missing constant text := case
        -- It may still be there, behind a row policy.
        when row_security_active(t.relation) then quote_literal('moved_on')
        else format(
            $sql$case when %s = 'done' then 'gone_as_done' else 'gone' end$sql$,
            mend._expression(replace(w.deleted_from, '{key}', 'd.key'), 'text', quote_nullable(w.deleted_means)))
    end;
    said constant text[] := case when in_full then array[
        w.error_from, w.error_type_from, w.http_status_from, w.traceback_from, w.title_from, w.owner_from, w.kind_from
    ] end;
begin
    -- Each piece of SQL comes quoted from the function that makes it, or is the caller's own.
    perform 'pragma:disable:security_warnings';
    return query execute format(
        $sql$
        with r as materialized (
            select %3$s, %4$s as row_time, %5$s as is_stuck,
                case
                    when %6$s then 'done'
                    when %7$s or %8$s is not true then 'cancelled'
                    when %9$s or %5$s then 'failed'
                    else 'moved_on'
                end as finding,
                %10$s as message, %11$s as error_type, %12$s as http_status, %13$s as traceback, %14$s as title,
                %15$s as owner, %16$s as kind
            from %1$s where %2$s
        ),
        each_task as (
            -- Of several rows with one key, the latest failure speaks for all.
            select distinct on (d.id) d.id,
                case
                    when d.id = any ($5) then 'requeued'
                    when r.finding is null then %18$s
                    -- It has been given to another org, whose failure it is.
                    when r.finding = 'failed' and $4 and r.org is distinct from d.org then 'cancelled'
                    else r.finding
                end as finding,
                row(
                    r.row_time, r.is_stuck, nullif(r.message, ''), nullif(r.error_type, ''),
                    substring(r.http_status from '^ *([0-9]{3}) *$')::integer, nullif(r.traceback, ''),
                    nullif(r.title, ''), nullif(r.owner, ''), r.kind
                )::mend._row_details as details
            from %17$s
            order by d.id, r.finding = 'failed' desc, r.finding = 'done' desc, r.row_time desc nulls last
            offset 0
        )
        select finding, array_agg(id), array_agg(details) from each_task where id is not null group by finding
        $sql$,
        t.relation, mend._rows_with(t, due.keys, null), row_join.columns, t.row_time, t.is_stuck,
        mend._expression(w.done_when, 'boolean'), mend._expression(w.cancelled_when, 'boolean'),
        mend._expression(w.only_when, 'boolean', 'true'), t.is_failed,
        mend._expression(said[1], 'text'), mend._expression(said[2], 'text'), mend._expression(said[3], 'text'),
        mend._expression(said[4], 'text'), mend._expression(said[5], 'text'), mend._expression(said[6], 'text'),
        mend._name_from(said[7]), row_join.joined, if_missing)
    using due.task_ids, due.keys, due.orgs, w.org_from is not null, requeued;
end;
$$;
