-- The entry through which a poll handles one watched or attached table. A table has three poll phases. `read` finds its
-- new failures and `ingest` records them against tasks (read.sql), and `requeue` gives due rows another try
-- (requeue.sql). The functions that touch the user's table run with the caller's rights, and reach pg_mend's tables
-- through SECURITY DEFINER functions that check access (table_access.sql). No statement joins the user's table to one
-- of pg_mend's. Keys pass between them as arrays, which is what lets a view, a foreign table or a distributed table be
-- watched.

-- Runs one `phase` for a table, unless another transaction has its read state locked. Besides a poll's own phases there
-- is `register`, the first read, which mend.watch and mend.attach run.
--
-- The SET clauses give a key the same text in every session. The search path is the one saved by mend.watch, so that
-- names in the expressions resolve as they did then.
create or replace function mend._poll_table(
    queue text, phase text, max_rows integer, ends_at timestamptz default null, is_first_batch boolean default true
)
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
            loop
                exit when not mend._read_table(
                    mend._table_of(mend._lock_read_state(queue)), null, null, is_registering => true);
            end loop;
            perform from mend._ingest_table(mend._lock_read_state(queue), null, null);
            perform mend._inspect_table(mend._table_of(t));
        when 'read' then
            return query select * from mend._check_table(t, max_rows, ends_at);
        when 'ingest' then
            return query select * from mend._ingest_captured(queue, max_rows);
            if (t.read_state).is_usable then
                return query select * from mend._ingest_table(t, max_rows, ends_at);
            end if;
        when 'requeue' then
            return query select * from mend._requeue_table(t, max_rows, ends_at, is_first_batch);
    end case;
    perform pg_catalog.set_config('search_path', own_path, true);
end;
$$;

-- The `read` phase: checks that the table and its expressions still work, and reads the table. A broken table gives a
-- warning and a `drifted` row in the report, so that the poll goes on.
create or replace function mend._check_table(t mend._table, max_rows integer, ends_at timestamptz)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    drift constant text := mend._drift(t.source, session_user);
    -- A table that has only lost its triggers is still usable, since the read finds the failures that they miss.
    is_usable boolean := drift is null
        or mend._drift(jsonb_populate_record(t.source, '{"capture": false}'), session_user) is null;
    problem text;
    advice text;
begin
    if is_usable and (t.watch).key_from is not null then
        select format('%s: %s', f.argument, f.problem) into problem
        from mend._fault_in(mend._relation(t.source), t.watch) f;
        is_usable := problem is null;
    end if;
    if is_usable then
        t := mend._table_of(t);
        if mend._read_table(t, max_rows, ends_at, is_registering => false) then
            return query select 'more', 0::bigint;
        end if;
        -- While something is amiss, each poll checks whether it has been put right.
        if mend._is_inspection_due(t.read_state) or (t.read_state).caution is not null
            or row_security_active(t.relation) and (t.read_state).row_security = ''
        then
            problem := mend._inspect_table(t);
            advice := case when problem is not null then 'It goes on meanwhile.' end;
        end if;
    end if;

    if (problem, is_usable) is distinct from ((t.read_state).problem, (t.read_state).is_usable) then
        perform mend._note_problem(t.queue, problem, is_usable);
    end if;
    problem := coalesce(drift, problem);
    if problem is not null then
        return query select mend._report_drift(t.queue, problem, advice), 0::bigint;
    end if;
end;
$$;

-- Stores the error that a table's `read` phase raised, and returns the action that reports it.
create or replace function mend._report_unreadable(queue text, code text, message text) returns text
language plpgsql as $$
declare
    problem constant text := 'its rows could not be read: ' || message;
begin
    perform mend._note_problem(queue, problem, can_go_on => true);
    return mend._report_drift(queue, problem, case
        when starts_with(code, '08') then 'It goes on by itself once that server answers.'
    end);
end;
$$;

-- Warns of what is wrong with a table, and returns the action that reports it.
create or replace function mend._report_drift(queue text, problem text, advice text) returns text
language plpgsql immutable as $$
begin
    problem := mend._clean(problem, 1000);
    raise warning 'queue %: %', quote_literal(queue), problem
        using hint = coalesce(advice, 'Call mend.watch or mend.attach again, or mend.detach.');
    return format('drifted: %s: %s', queue, problem);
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
