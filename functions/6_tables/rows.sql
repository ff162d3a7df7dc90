-- The statements that read and requeue given rows of a user's job table. mend._visit_rows is the entry, and returns the
-- rows grouped by finding, which is the state in which each was found. The user's triggers, constraints and locks can
-- make any statement fail. So a batch that fails is halved until the row at fault is alone, and the other rows go on.
-- All of this runs with the caller's rights, on SQL built by table_sql.sql.

-- Visits the rows of some tasks or pending failures. The `purpose` is to `check` their state, `read` their details or
-- `requeue` those that have failed. It returns the findings of mend._find_rows, and two more:
--
--   locked   The row could not be requeued and is taken to be locked. After `give_up_at`, or too many lock timeouts,
--            a batch that times out gets this finding whole.
--   refused  A statement on this row alone raised the error in `code` and `message`.
create or replace function mend._visit_rows(t mend._table, due mend._row_keys, purpose text, give_up_at timestamptz)
returns table (finding text, ids bigint[], details mend._row_details[], code text, message text)
language plpgsql as $$
declare
    size constant integer := cardinality(due.task_ids);
    half constant integer := size / 2;
    requeued bigint[] := array[]::bigint[];
    findings mend._finding[];
begin
    if purpose = 'requeue' and mend._has_tried_enough() then
        return;
    end if;

    -- A batch that is too large is halved untried. With a key of several columns or an org, mend._rows_with can have an
    -- OR arm for each row, and every row is tested against them all. With any key, those that mend._requeue_rows has
    -- locked must fit in a hash table.
    if size <= (case when cardinality(t.key_parts) = 1 and (t.watch).org_from is null then 10000 else 500 end) then
        begin
            if purpose = 'requeue' then
                perform mend._subtransactions(1);
                requeued := mend._requeue_and_verify(t, due);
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
                -- At READ COMMITTED a serialization failure (40001) comes from a foreign server, and is treated like a
                -- locked row.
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

-- Whether as many requeues of this table have raised an error as one poll allows, each of which costs a transaction
-- id, or the poll has no subtransaction id to spare.
create or replace function mend._has_tried_enough() returns boolean
language sql volatile as $$
    select coalesce(nullif(current_setting('mend.refusals', true), ''), '0')::integer >= 250
        or mend._subtransactions() >= 52;
$$;

-- Requeues rows, and returns the tasks whose rows it changed. It raises MN003 if a row is then not runnable, so that
-- the caller rolls the requeue back. While the table is on trial, it records what is needed to undo the requeue.
create or replace function mend._requeue_and_verify(t mend._table, due mend._row_keys) returns bigint[]
language plpgsql as $$
declare
    is_on_trial constant boolean := mend._is_on_trial(t);
    former_values constant jsonb := case when is_on_trial then mend._read_rows(t, due, mend._former_values(t)) end;
    requeued constant bigint[] := mend._requeue_rows(t, due);
begin
    if t.is_runnable is not null and exists (
        select from jsonb_each_text(mend._read_rows(t, due, format(
            '(%s or %s or %s) is true', t.is_runnable, mend._expression((t.watch).done_when, 'boolean'),
            mend._expression((t.watch).cancelled_when, 'boolean')))) r
        where r.value = 'false' and (r.key::bigint in (select unnest(requeued))) is true
    ) then
        raise exception 'the requeue does not make it meet runnable_when, and was undone' using errcode = 'MN003';
    end if;

    if is_on_trial and requeued <> '{}' then
        perform mend._start_trial(t.queue, requeued, former_values, mend._read_rows(t, due, mend._column_hashes(t)));
    end if;
    return requeued;
end;
$$;

-- The value of an expression for each of some rows that exists, as a JSON object of texts by task id.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._read_rows(t mend._table, due mend._row_keys, expression text) returns jsonb
language plpgsql stable as $$
declare
    row_join constant record := mend._row_join(t);
    by_task jsonb;
begin
    -- Every piece of this SQL was quoted by the function that made it, or is an argument of mend.watch.
    perform 'pragma:disable:security_warnings';
    execute format(
        'with r as materialized (select %s, %s as value from %s where %s) '
        'select jsonb_object_agg(d.id, r.value) filter (where r.k1 is not null and d.id is not null) from %s',
        row_join.columns, mend._expression(expression, 'text'), t.relation, mend._rows_with(t, due.keys, null),
        row_join.joined)
    into by_task using due.task_ids, due.keys, due.orgs;
    return by_task;
end;
$$;

-- Gives failed or stuck rows one more try, by the watch's retry_set, retry_query or retry_function. Returns the tasks
-- whose rows it requeued.
--
-- The application may have a row locked and be waiting for its task, which the poller has locked, so waiting for the
-- row could deadlock. A locked row is skipped where the table allows that, and any other wait ends in a lock timeout.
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
    max_wait constant text := case when mend._lock_timeouts() < 2 then '50ms' else '1ms' end;
    is_view constant boolean := exists (select from pg_catalog.pg_class c where c.oid = t.relation and c.relkind = 'v');
    plan jsonb;
    shard regclass;
    is_ambiguous boolean;
    changed mend._row_keys;
begin
    perform set_config('lock_timeout', max_wait, true);
    if propagation is not null then
        -- Citus passes a setting to its workers only from a SET LOCAL statement, and not from set_config.
        perform set_config('citus.propagate_set_commands', 'local', true);
        execute format('set local lock_timeout = %L', max_wait);
    elsif is_local and has_any_column_privilege(t.relation, 'update') then
        -- IS TRUE keeps this a hashed list, where a join could be planned as a nested loop.
        chosen := format(
            '%1$s and ((%2$s) in (select %2$s from %3$s where %1$s for no key update skip locked)) is true',
            chosen, keys, t.relation);
    end if;

    -- Every piece of this SQL was quoted by the function that made it, or is an argument of mend.watch.
    perform 'pragma:disable:security_warnings';

    -- An UPDATE that postgres_fdw cannot send whole goes row by row, by ctid. If the remote table has partitions, that
    -- also overwrites the row with the same ctid in every other partition, so such an UPDATE is refused.
    if is_update and not is_local and propagation is null then
        execute format(e'explain (verbose, format json) update %s set %s\nwhere %s', t.relation, w.retry_set, chosen)
        into plan;
    end if;
    for shard in
        select distinct to_regclass(format('%I.%I', n ->> 'Schema', n ->> 'Relation Name'))
        from jsonb_path_query(plan, 'strict $.** ? (@."Remote SQL" like_regex "WHERE ctid = [$]1")') n
    loop
        -- A view's condition may not fit the foreign table behind it, so there every row is checked.
        execute format(
            'select true from %1$s where ctid = any (array(select ctid from %1$s where %2$s)) '
            'group by tableoid, ctid having count(*) > 1 limit 1',
            case when is_view then shard else t.relation end, case when is_view then 'true' else chosen end)
        into is_ambiguous;
        if is_ambiguous then
            raise exception 'postgres_fdw cannot send this UPDATE whole, and would change another partition''s row too'
                using errcode = 'feature_not_supported';
        end if;
        exit when not is_view;
    end loop;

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
        -- On Citus's workers, the lock timeout would outlast this function.
        set local lock_timeout to default;
        perform set_config('citus.propagate_set_commands', propagation, true);
    end if;
    return coalesce(changed.task_ids, '{}');
end;
$$;

-- How often a requeue has timed out on a lock in this transaction.
--
-- The application may be waiting for a row that the poll has written, and checks for a deadlock after deadlock_timeout.
-- If the poller were waiting for the application at that moment, the application's statement would fail. So only two
-- waits of a poll are 50 ms long and the others 1 ms. Each table gets about 30 of the short waits, which is enough to
-- single out a locked row in the largest batch.
create or replace function mend._lock_timeouts() returns integer
language sql stable as $$
    select coalesce(nullif(current_setting('mend.lock_timeouts', true), ''), '0')::integer;
$$;

-- Makes a deferred constraint fail here, where it can be caught, and not at the caller's commit.
-- SET CONSTRAINTS would last for the rest of the caller's transaction, so it is rolled back once it has passed.
create or replace function mend._check_constraints() returns void
language plpgsql as $$
begin
    set constraints all immediate;
    raise sqlstate 'MN000';
exception when sqlstate 'MN000' then
    null;
end;
$$;

-- Sorts rows by the state in which they are found: `failed` (or stuck), `done`, `cancelled`, `moved_on` (none of those,
-- so queued or running), `reassigned` to another org, `hidden` by a row policy, or deleted. A deleted row is `gone_as_`
-- and what the watch says that a deletion means. The ids in `requeued` get the finding `requeued` whatever their rows
-- say. Unless `in_full`, the details have only `row_time` and `is_stuck`.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._find_rows(t mend._table, due mend._row_keys, in_full boolean, requeued bigint[])
returns setof mend._finding
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    row_join constant record := mend._row_join(t);
    if_missing constant text := case
        -- A row that is not found may only be hidden by a row policy, so it must not count as deleted.
        when row_security_active(t.relation) then quote_literal('hidden')
        else format(
            $sql$'gone_as_' || coalesce(%s, 'cancelled')$sql$,
            mend._expression(replace(w.deleted_from, '{key}', 'd.key'), 'text', quote_nullable(w.deleted_means)))
    end;
    fields constant text[] := case when in_full then array[
        w.error_from, w.error_type_from, w.http_status_from, w.traceback_from, w.title_from, w.owner_from, w.kind_from
    ] end;
begin
    -- Every piece of this SQL was quoted by the function that made it, or is an argument of mend.watch.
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
            -- If several rows have one key, the latest failed row decides the finding.
            select distinct on (d.id) d.id,
                case
                    when d.id = any ($5) then 'requeued'
                    when r.finding is null then %18$s
                    -- The row now belongs to another org, and its failure goes to a task of that org.
                    when r.finding = 'failed' and $4 and r.org is distinct from d.org then 'reassigned'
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
        mend._expression(fields[1], 'text'), mend._expression(fields[2], 'text'), mend._expression(fields[3], 'text'),
        mend._expression(fields[4], 'text'), mend._expression(fields[5], 'text'), mend._expression(fields[6], 'text'),
        mend._name_from(fields[7]), row_join.joined, if_missing)
    using due.task_ids, due.keys, due.orgs, w.org_from is not null, requeued;
end;
$$;
