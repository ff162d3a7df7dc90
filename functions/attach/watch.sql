-- Runs with the caller's rights and path, so that the expressions mean what they mean to them.
create or replace function mend.watch(
    queue text,
    source regclass,
    preset text default null,
    key_from text default null,
    only_when text default null,
    failed_when text default null,
    done_when text default null,
    cancelled_when text default null,
    deleted_means text default null,
    failed_since text default null,
    running_since text default null,
    stuck_after interval default null,
    error_from text default null,
    error_type_from text default null,
    http_status_from text default null,
    traceback_from text default null,
    title_from text default null,
    owner_from text default null,
    org_from text default null,
    site_from text default null,
    kind_from text default null,
    retry_set text default null,
    retry_function text default null,
    retry boolean default null,
    backfill boolean default false,
    run_as text default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql as $$
declare
    s constant mend._source := mend._point_at(mend._source_of(queue, org, site), source);
    former constant mend._watch := (select x from mend._watch x where x.queue_id = s.queue_id);
    arguments constant jsonb := jsonb_build_object(
        'key_from', key_from,
        'only_when', only_when,
        'failed_when', failed_when,
        'done_when', done_when,
        'cancelled_when', cancelled_when,
        'deleted_means', mend._word(deleted_means, 'deleted_means', '{cancelled,done}'),
        'failed_since', failed_since,
        'running_since', running_since,
        'stuck_after', mend._span(stuck_after, 'stuck_after', '1 ms'),
        'error_from', error_from,
        'error_type_from', error_type_from,
        'http_status_from', http_status_from,
        'traceback_from', traceback_from,
        'title_from', title_from,
        'owner_from', owner_from,
        'org_from', org_from,
        'site_from', site_from,
        'kind_from', kind_from,
        'retry_set', retry_set,
        'retry_function', regexp_replace(btrim(retry_function), '[(][^"]*[)]$', ''),
        'retry', retry);
    amended constant record := mend._amend_watch(former, source, preset, arguments, reset);
    w constant mend._watch := amended.watch;
    login text;
    problem text;
begin
    -- Those of an earlier call may be another role's code, which even parsing can run.
    perform mend._require_sql(x.argument, x.given, x.statement) from mend._statements_of(source, w) x
    where x.argument <> 'retry_query' and (arguments ->> x.argument is not null or x.argument <> all (w.given));

    perform mend._save_watch(queue, source, w, run_as, reason), mend._start_looking(queue, backfill);
    login := (select q.run_as from mend._queue q where q.queue_id = s.queue_id);
    problem := coalesce(mend._drift(mend._point_at(null, source), login), case
        when w.retry and w.retry_set is not null and not has_any_column_privilege(login, source, 'update')
            then format('role %I may not update %s', login, source)
    end);
    if problem is not null then
        raise exception '%', problem
            using errcode = '42501', hint = 'The poller needs to read the table, and to update what it resets.';
    end if;

    -- Under any other login, the first poll tells the old failures from the new as best it can.
    if login = session_user and current_user = session_user then
        perform mend._refuse_sql(f.argument, f.given, f.problem) from mend._fault_in(source, w) f;
        perform from mend._poll_table(queue, 'register', null);
    end if;

    if amended.note is not null then
        raise notice '%', amended.note;
    end if;
    if w.retry and num_nonnulls(w.done_when, w.deleted_from, nullif(w.deleted_means, 'cancelled')) = 0 then
        raise warning 'queue % cannot tell when a retry has succeeded', quote_literal(queue)
            using hint = 'Give done_when, or deleted_means => ''done'' if a job that succeeds is deleted.';
    end if;
    if mend._is_local(source) and not mend._is_unique(source, mend._key_columns(source, w.key_from)) then
        raise warning 'no unique index of % is on %', source, w.key_from
            using hint = 'Rows with one key share one task, and the poller finds rows by their key.';
    end if;
end;
$$;

comment on function mend.watch is
'Follows a job table with no trigger, creating the queue if need be. Each `poll` takes in the rows that meet '
'`failed_when`, and puts them back with `retry_set` or `retry_function` when their retry is due. Arguments '
'that end in `_when`, `_from` and `_since` are SQL expressions over a row, and a known library''s table needs '
'none. Only a poller logged in as `run_as`, by default you, evaluates them. `retry => false` only observes. '
'`backfill` adopts rows that have already failed, as dead letters. Role: admin.';
