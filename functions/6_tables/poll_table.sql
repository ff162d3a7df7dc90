-- The entry through which a poll handles one watched or attached table. A table has two poll phases. `check` finds its
-- new failures (read.sql) and records them against tasks (ingest.sql), and `requeue` gives due rows another try
-- (requeue.sql). The functions that touch the user's table run with the caller's rights, and reach pg_mend's tables
-- through SECURITY DEFINER functions that check access (table_access.sql). No statement joins the user's table to one
-- of pg_mend's. Keys pass between them as arrays, which is what lets a view, a foreign table or a distributed table be
-- watched.

-- Runs one `phase` for a table, unless another transaction has its read state locked. Besides a poll's two phases there
-- is `register`, the first read, which mend.watch and mend.attach run.
--
-- The SET clauses give a key the same text in every session. The search path is the one saved by mend.watch, so that
-- names in the expressions resolve as they did then.
create or replace function mend._poll_table(queue text, phase text, max_rows integer, ends_at timestamptz default null)
returns table (action text, tasks bigint)
language plpgsql set bytea_output = 'hex' set extra_float_digits = 1
set datestyle = 'ISO' set intervalstyle = 'postgres' set timezone = 'UTC' set jit = off as $$
declare
    t constant mend._table := mend._lock_read_state(queue);
    own_path constant text := current_setting('search_path');
begin
    if t.queue is null then
        return;
    end if;

    perform set_config('search_path', coalesce((t.watch).search_path, own_path), true);
    case phase
        when 'register' then
            perform mend._remember_outsiders(t);
            perform from mend._read_table(mend._table_of(t), null, null, is_registering => true);
            perform mend._inspect_table(mend._table_of(t));
        when 'check' then
            return query select * from mend._check_table(t, max_rows, ends_at);
        when 'requeue' then
            return query select * from mend._requeue_table(t, max_rows, ends_at);
    end case;
    perform pg_catalog.set_config('search_path', own_path, true);
end;
$$;

-- The `check` phase: ingests what the trigger left pending, checks that the table and its expressions still work, and
-- reads the table. A broken table gives a warning and a `drifted` row in the report, so that the poll goes on.
create or replace function mend._check_table(t mend._table, max_rows integer, ends_at timestamptz)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    drift constant text := mend._drift(t.source, session_user);
    -- A table that has only lost its triggers is still usable, since the read finds the failures that they miss.
    is_usable boolean := drift is null
        or mend._drift(jsonb_populate_record(t.source, '{"capture": false}'), session_user) is null;
    problem text;
    advice text := 'Call mend.watch or mend.attach again, or mend.detach.';
begin
    return query
    select a.action, n::bigint from mend._ingest_captured(t.queue, max_rows) n
    cross join unnest(case when n < max_rows then '{failures_seen}' else '{failures_seen,more}' end::text[]) a (action);

    begin
        if is_usable and (t.watch).key_from is not null then
            select format('%s: %s', f.argument, f.problem) into problem
            from mend._fault_in(mend._relation(t.source), t.watch) f;
            is_usable := problem is null;
        end if;
        if is_usable then
            t := mend._table_of(t);
            return query select * from mend._read_table(t, max_rows, ends_at, is_registering => false);
            -- While something is amiss, each poll checks whether it has been put right.
            if mend._is_inspection_due(t.read_state) or (t.read_state).caution is not null
                or row_security_active(t.relation) and (t.read_state).row_security = ''
            then
                problem := mend._inspect_table(t);
                advice := case when problem is not null then 'It goes on meanwhile.' else advice end;
            end if;
        end if;
    exception
        when lock_not_available or transaction_rollback or read_only_sql_transaction then
            raise;
        when others or assert_failure then
            problem := 'its rows could not be read: ' || sqlerrm;
            if starts_with(sqlstate, '08') then
                advice := 'It goes on by itself once that server answers.';
            end if;
    end;

    if (problem, is_usable) is distinct from ((t.read_state).problem, (t.read_state).is_usable) then
        perform mend._note_problem(t.queue, problem, is_usable);
    end if;
    problem := coalesce(drift, mend._clean(problem, 1000));
    if problem is not null then
        raise warning 'queue %: %', quote_literal(t.queue), problem using hint = advice;
        return query select format('drifted: %s: %s', t.queue, problem), 0::bigint;
    end if;
end;
$$;

-- At a table's first registration, remembers the failed rows that its only_when or cancelled_when leave out. One that
-- enters the queue later is then known for an old failure.
create or replace function mend._remember_outsiders(t mend._table) returns void
language plpgsql as $$
begin
    if (t.read_state).definition is null and not (t.read_state).wants_backfill and (t.source).key_column is null
        and num_nonnulls((t.watch).only_when, (t.watch).cancelled_when) > 0
    then
        t.watch := jsonb_populate_record(
            t.watch, '{"only_when": null, "cancelled_when": null, "stuck_after": null}');
        perform mend._compare(t.queue, mend._list_failed(mend._table_of(t), null, true, true), is_final => true);
    end if;
exception when data_exception then
    -- The other expressions need not work on a row that is outside the queue.
    return;
end;
$$;

-- Stores what a poll found wrong with a table, or null for nothing, for mend.health and mend.explain to show.
create or replace function mend._note_problem(queue text, found_problem text, can_go_on boolean) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
begin
    update mend._read_state l set problem = mend._clean(found_problem, 1000), is_usable = can_go_on
    where l.queue_id = q.queue_id;
end;
$$;
