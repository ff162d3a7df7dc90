-- Guesses the `failed_when` of a job table. A row has failed for good if something says so outright, such as a status,
-- a time or an error, or if it would be tried again but that its attempts are used up. A row that the application will
-- still retry is no failure. The arguments are those that mend._guess_watch has gathered.

-- The condition that a row has failed for good, or null, from the strongest sign that the table has. `unless_failed`
-- tells a row that has ended well from one that has ended with that sign. mend._guess_watch explains the rest.
create or replace function mend._guess_failure(
    relation regclass, columns jsonb, tests jsonb, groups jsonb, statuses jsonb, likelihood text,
    out failed_when text, out unless_failed text, out is_shown boolean, out risk text, out notes text[]
)
language plpgsql stable as $$
declare
    status constant text := columns ->> 'status';
    error constant text := coalesce(columns ->> 'error', columns ->> 'reason', columns ->> 'traceback');
    is_aided constant boolean := tests ? 'is_runnable';
    -- A worker that does not test the count takes a waiting row however high that is.
    may_run_out constant boolean := not is_aided or tests -> 'is_bounded' = 'true';
    seen constant record := mend._signs_in(columns, tests, groups, statuses);
    waiting constant text[] := mend._spellings(statuses, '{waiting,retrying}');
    is_waiting constant text := mend._status_in(relation, status, waiting);
    has_ended constant text := coalesce(
        mend._status_in(relation, status, mend._spellings(statuses, '{done}')), tests ->> 'has_ended');
    has_failure_word constant text := case when mend._is_free_text(relation, status, statuses)
        then format($sql$%I ~* '^(fail|err|dead)'$sql$, status) end;
    final text[] := mend._spellings(statuses, '{failed,dead}');
    retried text[];
    outright text;
    -- The rows that `is_unfinished` count as failed once they are `spent`.
    is_unfinished text;
    idle record;
    spent text := coalesce(tests ->> 'is_spent', case when seen.most_attempts > 1 and not is_aided
        then quote_ident(columns ->> 'attempts') || ' >= ' || seen.most_attempts end);
begin
    is_shown := true;
    if final <> '{}' and (seen.has_status or not seen.has_mark) then
        unless_failed := format('not (%s)', mend._status_in(relation, status, final));
        -- With no count of attempts, the last failure is the one that sets no time for the next.
        spent := coalesce(spent, case when not is_aided then quote_ident(columns ->> 'due_at') || ' is null' end);
        retried := case when spent is not null or mend._spellings(statuses, '{dead}') <> '{}'
            then mend._retried_statuses(columns, tests, groups, statuses, seen.most_attempts) else '{}' end;
        final := array(select s from unnest(final) s where s <> all (retried));
        outright := mend._status_in(relation, status, final);
        spent := case when final = '{}' or tests ? 'is_spent' then spent end;
        is_unfinished := mend._status_in(relation, status, retried || case
            when may_run_out and case when seen.has_status then is_aided and seen.has_spent else true end then waiting
        end);
        notes := array[
            case when statuses @> '[{"meaning": "failed", "is_inferred": true}]'
                then format('Errors or attempts collect where %s, so that is taken for failure.', outright) end,
            case when retried <> '{}'
                then 'Only rows that the application has given up on count. Its own retries are left to it.' end];
    elsif tests ? 'is_marked' and (seen.has_mark or status is null and not seen.has_spent) then
        unless_failed := coalesce(
            mend._is_set(relation, coalesce(columns ->> 'failed_flag', columns ->> 'failed_at'), false),
            format('not (%s)', tests ->> 'is_marked'));
        is_shown := seen.has_mark;
        if spent is not null and seen.has_retried_mark then
            is_unfinished := tests ->> 'is_marked';
        else
            outright := tests ->> 'is_marked';
        end if;
    elsif likelihood = 'dead' then
        outright := 'true';
    elsif seen.ends_with_error and error is not null and has_ended is not null
        and not (seen.has_spent and tests ? 'is_spent')
    then
        outright := has_ended || ' and ' || (tests ->> 'has_error');
        unless_failed := mend._is_set(relation, error, false);
        notes := array['A row that has ended with an error is taken to have failed. Check that a success clears it.'];
    elsif seen.has_spent and spent is not null and may_run_out then
        outright := has_failure_word;
        is_unfinished := coalesce(is_waiting, 'true');
    elsif error is not null and seen.has_idle_error and (has_failure_word is null or is_aided) then
        outright := concat_ws(' and ', mend._status_in(relation, status, seen.idle_statuses), tests ->> 'has_error');
    elsif error is not null and status is null and not columns ?| '{attempts,attempts_left}'
        and not seen.has_open_error
    then
        is_shown := false;
        outright := tests ->> 'has_error';
        if has_ended is not null then
            unless_failed := mend._is_set(relation, error, false);
            risk := 'no row shows yet whether a job that succeeds can have an error';
        end if;
    elsif has_failure_word is not null or status is null or tests -> 'is_bounded' = 'true'
        or statuses @> '[{"is_listed": true}]' and not statuses @> '[{"meaning": null}]'
    then
        -- Nothing has failed yet, so the condition covers each way in which the columns could show it.
        is_shown := false;
        outright := nullif(concat_ws(' or ', has_failure_word, tests ->> 'is_marked'), '');
        spent := case when may_run_out then coalesce(tests ->> 'is_spent', case
            when coalesce(seen.most_attempts, 0) < 3 then quote_ident(columns ->> 'attempts') || ' >= 3' end) end;
        is_unfinished := case when status is null then 'true' else is_waiting end;
    end if;

    select * into idle from mend._guess_idle(
        relation, columns, tests, groups, statuses, seen.keeps_lock,
        says_failed => is_unfinished = mend._status_in(relation, status, retried));
    spent := case when is_unfinished is not null and spent is not null then concat_ws(' and ',
        nullif(is_unfinished, 'true'), spent,
        case when status is null
            then mend._is_set(relation, coalesce(columns ->> 'succeeded', columns ->> 'ended'), false) end,
        idle.condition) end;
    risk := coalesce(risk, case when spent is not null then idle.risk end);
    failed_when := coalesce(outright || ' or (' || spent || ')', outright, spent);
    notes := notes || array[
        case when not is_shown then 'No row has failed yet, so failed_when is a guess.' end,
        case when spent is not null and not tests ? 'is_spent' and columns ? 'attempts'
            then 'No column says how many attempts a job gets, so the number in failed_when is a guess.' end];
end;
$$;

-- The `condition` that tells a row whose attempts are used up from one that is still on its last, or null if none is
-- needed. A worker that counts an attempt when it takes the row holds a lock meanwhile. But many never clear the lock,
-- and to wait for that would hide every failure. `says_failed` is whether the row's status speaks of failure.
create or replace function mend._guess_idle(
    relation regclass, columns jsonb, tests jsonb, groups jsonb, statuses jsonb, spent_rows_are_locked boolean,
    says_failed boolean, out condition text, out risk text
)
language plpgsql stable as $$
declare
    lock_column constant text := columns ->> 'lock';
    is_kept constant boolean := mend._finished_rows_are_locked(groups, statuses);
begin
    if mend._spellings(statuses, '{running}') <> '{}' then
        return;
    elsif columns ? 'lease' then
        condition := format('coalesce(%I <= now(), true)', columns ->> 'lease');
    elsif says_failed and coalesce(tests -> 'heeds_lock' = 'false', is_kept) then
        return;
    elsif (is_kept or spent_rows_are_locked) and mend._is_time(relation, lock_column) then
        condition := format($sql$coalesce(%I < now() - interval '1 hour', true)$sql$, lock_column);
    elsif is_kept then
        risk := format('finished rows keep %I, so a job on its last attempt looks like one that failed', lock_column);
    else
        condition := mend._is_set(relation, lock_column, false);
    end if;
end;
$$;

-- Whether most of the rows that are over, or whose status says that they failed for the last time, are still locked.
create or replace function mend._finished_rows_are_locked(groups jsonb, statuses jsonb) returns boolean
language sql immutable as $$
    select coalesce(bool_or(k.is_kept), false)
    from (
        select sum(g.n) filter (where g.is_locked) * 2 > sum(g.n) as is_kept
        from mend._groups_in(groups) as g
        left join mend._statuses_in(statuses) as s on g.status = s.spelling
        where g.has_succeeded or g.has_ended or s.meaning in ('done', 'dead') or (s.meaning = 'failed' and g.is_spent)
        group by s.meaning
    ) as k;
$$;

-- Which signs of failure a table's rows show:
--
--   most_attempts     The most that a failed row has had, or else any row that is not over.
--   has_status, has_mark
--                     Some row has a status that means failure, or a time or flag that does.
--   has_retried_mark  Some row with that time or flag is going to be tried again.
--   has_open_error, has_idle_error
--                     Some row that is not over has an error; and nothing is about to run that row.
--   idle_statuses     The statuses of those last rows.
--   has_spent         Some row has used up its attempts, and nothing is about to run it.
--   keeps_lock        Each such row is still locked.
--   ends_with_error   Errors are left on rows that are over, and seem to be why they are.
create or replace function mend._signs_in(
    columns jsonb, tests jsonb, groups jsonb, statuses jsonb,
    out most_attempts integer, out has_status boolean, out has_mark boolean, out has_retried_mark boolean,
    out has_open_error boolean, out has_idle_error boolean, out idle_statuses text[], out has_spent boolean,
    out keeps_lock boolean, out ends_with_error boolean
)
language plpgsql immutable as $$
begin
    with judged as (
        select g.*, s.meaning in ('failed', 'dead') is true as is_failed,
            g.has_ended or s.meaning in ('done', 'cancelled') is true as is_over,
            not g.is_runnable and s.meaning is distinct from 'running' as is_idle
        from mend._groups_in(groups) g left join mend._statuses_in(statuses) s on s.spelling = g.status
        where not g.has_succeeded or s.meaning in ('failed', 'dead')
    ),
    bounds as (
        select coalesce(max(attempts) filter (where is_failed), max(attempts) filter (where not is_over)) as most,
            min(attempts) filter (where has_error and is_over) as fewest_when_over
        from judged
    )
    select
        min(b.most),
        bool_or(is_failed) is true,
        bool_or(is_marked) is true,
        bool_or(is_marked and not is_spent and case when tests ? 'is_runnable' then is_runnable else is_due_later end)
            is true,
        bool_or(has_error and not is_over) is true,
        bool_or(x.is_left) is true,
        array_agg(distinct status) filter (where x.is_left),
        bool_or(x.is_out) is true,
        bool_and(is_locked) filter (where x.is_out) is true,
        -- An error that outlived a success would be on rows with several counts of attempts, and on rows under way.
        count(distinct attempts) filter (where has_error and is_over) = 1
            and bool_or(has_error and not is_over and attempts >= b.fewest_when_over) is not true
    into most_attempts, has_status, has_mark, has_retried_mark, has_open_error, has_idle_error, idle_statuses,
        has_spent, keeps_lock, ends_with_error
    from judged cross join bounds b
    cross join lateral (
        select not is_over and not is_failed and is_idle and case when tests ? 'is_spent' then is_spent
            else columns ? 'attempts' and attempts = b.most and attempts > 1 and is_due_later is not true end,
            has_error and not is_over and is_idle and is_due_later is not true
    ) x (is_out, is_left);
end;
$$;

-- The statuses that speak of failure although the application goes on to retry such a row by itself.
create or replace function mend._retried_statuses(
    columns jsonb, tests jsonb, groups jsonb, statuses jsonb, most_attempts integer
) returns text[]
language sql stable as $$
    with failed as (
        select
            s.spelling, s.is_taken, s.n,
            bool_or(g.is_due_later) filter (where g.has_attempts_left) as is_due_later,
            -- Rows with attempts left would be old by now if nothing retried them.
            bool_or(not g.has_attempts_left) and bool_and(g.is_old is false) filter (
                where g.has_attempts_left
            ) as are_all_recent
        from mend._statuses_in(statuses) as s
        left join (
            select
                x.*,
                case
                    when tests ? 'is_spent' then not x.is_spent
                    else x.attempts < most_attempts or most_attempts < 2
                end as has_attempts_left
            from mend._groups_in(groups) as x
        ) as g on s.spelling = g.status
        where s.meaning = 'failed'
        group by s.spelling, s.is_taken, s.n
    )

    select array(
        select f.spelling from failed as f
        where f.is_taken or (not tests ? 'is_runnable' and f.is_due_later) or (
            columns ? 'attempts' and exists (
                select from mend._statuses_in(statuses) as d where d.meaning = 'dead' and (d.n > 0 or f.n = 0)
            )
        ) or (
            not tests ? 'is_runnable' and f.are_all_recent and not exists (
                select from mend._groups_in(groups) as w
                where w.attempts > 0 and w.status = any(mend._spellings(statuses, '{waiting,retrying}'))
            )
        )
    );
$$;
