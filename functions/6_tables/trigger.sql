-- The capture triggers of an attached table, which report a failure or a success inside the application's own
-- transaction. mend._place_triggers creates them, and they enter at mend._capture. The rule throughout is that the
-- application's write must not fail or be kept waiting. So a failed row is first only inserted into
-- mend._pending_failure, and whatever the trigger then cannot do at once is left for the next poll.
--
-- The rows of one statement share three transaction-local settings, each named with the queue's id at its end:
--
--   mend.last_row_       The ctid of the statement's last row to fire the trigger.
--   mend.first_pending_  The id of the first failure or success that the statement has left pending.
--   mend.quiet_rows_     How many consecutive rows have succeeded with no task to close.

-- Makes the capture triggers of a queue match its source: on that table, or nowhere.
--
-- They are row triggers with WHEN, which cost an unrelated UPDATE almost nothing and, unlike statement
-- triggers, see writes made straight to a partition. There is none on DELETE, because a row that moves
-- between partitions would look deleted; the poller finds deleted rows itself.
--
-- Every writer of the table queues up behind a request for its lock, so the lock timeout is short.
-- Not for gateways: it changes the triggers of the table that it is given.
create or replace function mend._place_triggers(s mend._source) returns void
language plpgsql set lock_timeout = '400ms' as $$
declare
    names constant text[] := mend._trigger_names(s);
    relation constant regclass := case when s.capture then mend._relation(s) end;
    has_changed constant text := format('old.%1$s is distinct from new.%1$s and ', quote_ident(s.status_column));
    former record;
    wanted record;
begin
    for former in
        select t.tgname, t.tgrelid::regclass as relation from pg_catalog.pg_trigger t
        where t.tgname = any (names) and t.tgfoid = 'mend._capture'::regproc and t.tgparentid = 0
            and t.tgrelid is distinct from relation
            and (
                select pg_has_role(c.relowner, 'usage') or c.oid = s.last_oid
                from pg_catalog.pg_class c
                where c.oid = t.tgrelid
            )
    loop
        execute format('drop trigger %I on %s', former.tgname, former.relation);
    end loop;

    for wanted in
        select * from (values
            (names[1], 'insert', '', s.failed_statuses || s.done_statuses, 'any'),
            (names[2], 'update', has_changed, s.failed_statuses, 'failed'),
            (names[3], 'update', has_changed, s.done_statuses, 'done')
        ) v (name, event, condition, statuses, kind)
        where relation is not null
    loop
        -- Every row's WHEN is tested before any AFTER trigger runs, so mend.last_row_ ends up with the last row's ctid.
        perform 'pragma:disable:security_warnings';
        execute format(
            'create or replace trigger %I after %s on %s for each row '
            'when (%s%s and set_config(%L, new.ctid::text, true) is not null) execute function mend._capture(%L, %L)',
            wanted.name, wanted.event, relation, wanted.condition, mend._has_status(s, 'new', wanted.statuses),
            'mend.last_row_' || s.queue_id, s.queue_id, wanted.kind);
    end loop;
exception when lock_not_available then
    raise exception 'table %.% is in use by a transaction that is still open', s.schema_name, s.table_name
        using errcode = 'lock_not_available',
            hint = 'Nothing was changed. Try again when that has ended. mend.watch needs no such lock.';
end;
$$;

-- The trigger function. It runs as pg_mend's owner, so the application needs no grant. Its arguments are the queue's id
-- and the statuses that the trigger fires on: `failed`, `done` or `any`.
--
-- It is called for every job that succeeds, so it sets up as little as it can. Once 32 consecutive rows have succeeded
-- with no task to close, the statement's further successes are only counted, and the poller closes any task among them.
create or replace function mend._capture() returns trigger
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    -- A row that has moved between partitions has no valid ctid, and is taken for the statement's last.
    is_last constant boolean :=
        current_setting('mend.last_row_' || tg_argv[0], true) in (new.ctid::text, '(4294967295,0)');
    quiet text;
begin
    if tg_argv[1] = 'done' and not is_last then
        quiet := nullif(current_setting('mend.quiet_rows_' || tg_argv[0], true), '');
        if quiet::integer >= 32 then
            quiet := set_config('mend.quiet_rows_' || tg_argv[0], (quiet::integer + 1)::text, true);
            return null;
        end if;
    end if;
    perform mend._capture_row(
        tg_argv[0]::bigint, tg_relid, old, new, is_last,
        -- A row that has moved between partitions fires the INSERT trigger, but is no new row.
        is_insert => tg_op = 'INSERT' and new.ctid <> '(4294967295,0)');
    return null;
end;
$$;

-- Handles one row for the trigger. Its failure or success becomes pending, by an insert that cannot conflict or wait,
-- and all that the statement left pending is ingested together at its last row. A lone success skips the insert.
-- Whatever has become of the queue or the columns, the application's write goes through.
-- Not for gateways: it reads the columns that its arguments lead to.
create or replace function mend._capture_row(
    queue bigint, fired_on regclass, old anyelement, new anyelement, is_last boolean, is_insert boolean
)
returns void
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set bytea_output = 'hex' set extra_float_digits = 1
set datestyle = 'ISO' set intervalstyle = 'postgres' set timezone = 'UTC' as $$
declare
    quiet integer := coalesce(nullif(current_setting('mend.quiet_rows_' || queue, true), ''), '0')::integer;
    first_pending bigint := nullif(current_setting('mend.first_pending_' || queue, true), '')::bigint;
    s mend._source;
    q mend._queue;
    scope mend._scope;
    captured mend._row[];
    r mend._row;
    has_failed boolean;
    row_details mend._row_details;
    entry mend._pending_failure;
    -- Under SERIALIZABLE, even reading what other transactions write could make the application's fail later. Ingesting
    -- takes a subtransaction id, and some must be left for the application's own savepoints.
    may_ingest constant boolean := current_setting('transaction_isolation') <> 'serializable'
        and current_setting('mend.is_requeuing', true) is distinct from 'yes' and mend._subtransactions() < 40;
begin
    select * into s from mend._source x where x.queue_id = queue and x.capture;
    if not found or not (
        coalesce(mend._relation(s), s.last_oid) in (
            select fired_on union all select pg_partition_ancestors(fired_on))
    ) then
        return;
    end if;

    perform 'pragma:disable:security_warnings';
    execute format('select array[%s, %s]', mend._row_reader(s, fired_on, '($1)'), mend._row_reader(s, fired_on, '($2)'))
    into captured using new, old;
    r := captured[1];
    if r.key is null or r.status is null then
        raise warning 'pg_mend cannot follow a row of %: its key or status is missing', fired_on
            using hint = 'See mend.health().';
        return;
    end if;
    q := mend._queue_by_id(queue);
    scope := mend._scope_in(q, left(replace(r.org, chr(31), ' '), 200), left(replace(r.site, chr(31), ' '), 200));
    has_failed := mend._fold(r.status) = any (lower(s.failed_statuses::text)::text[]);

    entry.queue_id := queue;
    entry.org := scope.org;
    entry.site := scope.site;
    entry.since := mend.now();

    -- The successes that mend._capture only counted came before this row. They have no key, and could be any org's.
    if quiet > 32 then
        if s.org_column is null then
            entry.key := '';
            entry.successes := quiet - 32;
            first_pending := least(first_pending, mend._leave_pending(entry));
        end if;
        quiet := 0;
    end if;

    entry.key := r.key;
    if has_failed then
        quiet := 0;
        if (mend._fold((captured[2]).status) = any (lower(s.failed_statuses::text)::text[])) is not true then
            row_details.message := mend._clean_message(r.message);
            row_details.title := left(r.title, 1000);
            row_details.owner := left(r.owner, 200);
            entry.details := row_details;
            entry.is_insert := is_insert;
            entry.successes := null;
            first_pending := least(first_pending, mend._leave_pending(entry));
        end if;
    elsif mend._fold(r.status) is distinct from mend._fold((captured[2]).status)
        and mend._fold(r.status) = any (lower(s.done_statuses::text)::text[])
    then
        entry.successes := 1;
        if is_last and first_pending is null and may_ingest then
            perform mend._ingest_in_trigger(q, s, success => entry);
        else
            first_pending := least(first_pending, mend._leave_pending(entry));
            quiet := case
                -- The rows that mend._capture passes over could be any org's, so a breaker or a budget needs them all.
                when num_nonnulls(s.org_column, s.site_column) > 0 and (q.has_breakers or q.has_retry_budgets) then 0
                -- Only mend._capture counts beyond 32, since this row has its own entry.
                when not may_ingest then least(quiet + 1, 32)
                when mend._open_task_of_row(queue, scope.org, r.key) is null then least(quiet + 1, 32)
                else 0
            end;
        end if;
    end if;

    if is_last and first_pending is not null and may_ingest then
        perform mend._ingest_in_trigger(q, s, first_pending => first_pending);
    end if;
    perform
        set_config('mend.quiet_rows_' || queue, case when is_last then '' else quiet::text end, true),
        set_config('mend.first_pending_' || queue, case when is_last then '' else concat(first_pending) end, true);
end;
$$;

-- Inserts a failure or success that the trigger saw, and returns its id.
create or replace function mend._leave_pending(entry mend._pending_failure) returns bigint
language plpgsql as $$
declare
    id bigint;
begin
    insert into mend._pending_failure (queue_id, org, site, key, origin, xact, since, details, is_insert, successes)
    values (
        entry.queue_id, entry.org, entry.site, entry.key, 'capture', pg_current_xact_id(), entry.since, entry.details,
        coalesce(entry.is_insert, false), entry.successes)
    returning pending_id into id;
    return id;
end;
$$;

-- An expression that reads a mend._row from `alias`, a row of `relation`. The trigger runs it with the owner's rights,
-- so it must call no function of a user's. concat() goes through each type's output function, where a cast or
-- to_jsonb() might call a user's cast. A column that is gone is written as null, because PostgreSQL would take `r.name`
-- for a call of name(r).
create or replace function mend._row_reader(s mend._source, relation regclass, alias text) returns text
language plpgsql stable as $$
declare
    wanted constant text[] := array[
        s.key_column, s.status_column, s.error_column, s.title_column, s.owner_column, s.org_column, s.site_column];
    present constant text[] := array(
        select a.attname::text from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attname = any (wanted::name[]) and not a.attisdropped);
    c text;
    fields text[];
begin
    foreach c in array wanted loop
        fields := fields || case
            when c = any (present) then format('nullif(concat(%s.%I), %L)', alias, c, '')
            else 'null'
        end;
    end loop;
    return format('row(%s)::mend._row', array_to_string(fields, ', '));
end;
$$;

-- Does inside the application's transaction what the next poll would do: it ingests what this transaction has left
-- pending from `first_pending` on, or else one `success`. If that would wait or fail, it is left to the poller.
create or replace function mend._ingest_in_trigger(
    q mend._queue, s mend._source, first_pending bigint default null, success mend._pending_failure default null
)
returns void
language plpgsql set lock_timeout = '5ms' as $$
begin
    perform mend._subtransactions(1);
    if first_pending is null then
        perform mend._ingest_successes(q, array[success]);
    else
        perform from mend._ingest_in_order(q, array(
            select x.pending_id from mend._pending_failure x
            where x.queue_id = q.queue_id and (x.origin = 'capture') = true and x.pending_id >= first_pending
                and x.xact = pg_current_xact_id()
        ), is_in_trigger => true);
    end if;
exception
    when lock_not_available or transaction_rollback then
        null;
    when others then
        raise warning 'pg_mend leaves a row of %.% to the next poll: %', s.schema_name, s.table_name,
            mend._clean(sqlerrm, 1000);
end;
$$;
