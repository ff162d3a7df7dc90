-- Works out the `retry_set` for a table from its worker's condition. mend._changes_to lists the small changes that
-- could be made to each column, and mend._search_changes tries every combination on copies of some failed rows, in one
-- SELECT. Only columns that hold a job's state are changed. Any other, such as a queue's name or a time of deletion,
-- says whether the job is this worker's at all.

-- The arguments of mend.watch that make it retry, with `notes` on what was tried, or else the `risk` that prevents it.
-- `guess` is the result of mend._guess_watch.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._guess_retry(
    t mend._table, columns jsonb, guess jsonb, out arguments jsonb, out notes text[], out risk text
)
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    state_columns constant text[] := array(
        select r.key from jsonb_each_text(columns -> 'roles') r
        where r.value in (
            'attempts', 'max_attempts', 'attempts_left', 'lock', 'lease', 'holder', 'started_at', 'due_at',
            'failed_at', 'failed_flag', 'outcome', 'succeeded', 'ended', 'error', 'reason')
            or r.key = columns ->> 'status'
        union all
        select c.name from mend._columns_of(t.relation) c where c.generated_as is not null);
    only_when text;
    goal text;
    failed_rows jsonb;
    best record;
    left_over bigint;
begin
    select string_agg(p.part, ' and ') filter (where p.is_scope),
        -- The worker's own backoff is waited out. To meet it at once would take erasing the count of attempts.
        coalesce(string_agg(case when p.is_backoff then mend._now_or_later(p.part) else p.part end, ' and ')
            filter (where not p.is_scope), 'false')
    into only_when, goal
    from (
        select c, named <> '{}' and not named && state_columns
            and c !~* e'\\m(select|current_\\w+)\\M' and not mend._reads_clock(c),
            columns ->> 'attempts' = any (named) and mend._reads_clock(c)
        from unnest(mend._conjuncts(w.runnable_when)) c cross join mend._mentioned_columns(t.relation, c) as named
    ) p (part, is_scope, is_backoff);

    failed_rows := mend._some_rows(
        t.relation, format('%s and %s', t.is_failed, mend._expression(only_when, 'boolean', 'true')));
    if failed_rows = '[]' and only_when is not null and mend._some_rows(t.relation, t.is_failed) <> '[]' then
        risk := format('no failed row has %s, and a retry changes only a job''s state', only_when);
        return;
    end if;

    select * into best from mend._search_changes(
        t, columns, guess, state_columns, goal, failed_rows,
        mend._made_up_failures(t.relation, columns, guess, failed_rows));
    if best.retry_set is null or best.fixed_rows = 0 and failed_rows <> '[]' then
        risk := 'no small change to a failed row makes it meet runnable_when';
        return;
    end if;

    arguments := jsonb_strip_nulls(jsonb_build_object('retry_set', best.retry_set, 'only_when', only_when));
    left_over := jsonb_array_length(failed_rows) - best.fixed_rows;
    notes := array[
        case when failed_rows = '[]' then 'Tried on a made-up failed row: retry_set makes it runnable.'
            else format('Tried on a copy of %s: retry_set makes %s of them runnable.',
                mend._pluralize(jsonb_array_length(failed_rows), 'failed row', 'failed rows'), best.fixed_rows) end,
        case when left_over > 0 then format(
            'For a row like the other %s, the requeue is undone and the job becomes a dead letter.', left_over) end,
        case when only_when is not null then 'Rows that do not meet only_when are not this worker''s, and are left out.'
        end
    ] || array(
        select format(
            'The worker takes a row only for a while after its %1$I, so retry_set moves %1$I. The job then runs later '
            'than it was meant to, and its first time is lost.', c)
        from unnest(mend._assigned_columns(t.relation, best.retry_set)) c
        where c = columns ->> 'due_at' and mend._is_window(t.relation, w.runnable_when, c));
end;
$$;

-- Failed rows that the table may come to hold. A job that keeps failing uses up its attempts even if no sampled row
-- has, so each is given again with a high count. With no sample, they are made from the columns' defaults, both with
-- and without the marks that a worker may leave. Those that would not count as failed are dropped by the search.
create or replace function mend._made_up_failures(relation regclass, columns jsonb, guess jsonb, failed_rows jsonb)
returns jsonb
language sql stable as $$
    with fields as (
        select c.*, columns -> 'roles' ->> c.name as role from mend._columns_of(relation) as c
    ),

    parts as (
        select
            coalesce(jsonb_object_agg(
                f.name, case f.role when 'attempts' then m.most + 1 when 'max_attempts' then m.most else 0 end
            ) filter (where f.role in ('attempts', 'max_attempts', 'attempts_left')), '{}') as spent,
            jsonb_object_agg(f.name, case
                when f.role in ('error', 'reason') and f.category = 'S' then 'error'
                when f.role = 'failed_flag' then 'true'
                when f.role = 'outcome' then 'false'
                when f.category = 'D' and (f.role = 'failed_at' or not f.is_nullable) then 'yesterday'
                when f.category = 'B' and not f.is_nullable then coalesce(f.by_default, 'false')
                when f.category in ('S', 'N', 'B', 'E') then f.by_default
            end) as plain,
            coalesce(jsonb_object_agg(
                f.name, case f.category when 'D' then 'yesterday' else '1' end
            ) filter (where f.role in ('lock', 'started_at', 'ended') and f.category <> 'U'), '{}') as marks
        from fields as f
        -- Where nothing limits the count, a high one is of no use, and would overflow an exponential backoff.
        cross join (select case when guess -> 'tests' ? 'is_spent' then 100 else 9 end) as m (most)
    )

    select jsonb_agg(r.failure)
    from parts as p
    cross join lateral (
        select s.value || p.spent from jsonb_array_elements(failed_rows) as s
        union all
        select p.plain || p.spent || m.marks || jsonb_build_object(coalesce(columns ->> 'status', ''), s.spelling)
        from (values (p.marks), ('{}')) as m (marks)
        cross join unnest(
            mend._spellings(guess -> 'statuses', '{failed,dead,waiting}')
            || case when guess -> 'is_shown' = 'false' or not columns ? 'status' then array[(
                select 'failed' from fields as f where f.role = 'status' and f.category = 'S' limit 1
            )] end
        ) as s (spelling)
        where failed_rows = '[]'
    ) as r (failure);
$$;

-- The values that a requeue might give to each column, as SQL over the failed row. A lower `cost` is preferred, so one
-- more attempt comes before a counter that starts again.
create or replace function mend._changes_to(relation regclass, columns jsonb, statuses jsonb, runnable_when text)
returns table (column_name text, value text, cost bigint)
language sql stable as $$
    select c.name, v.value, v.cost
    from mend._columns_of(relation) as c
    cross join lateral (select columns -> 'roles' ->> c.name, quote_ident(c.name)) as r (role, name)
    cross join lateral (
        (
            select
                case when c.category = 'N' then s.spelling else quote_literal(s.spelling) end,
                row_number() over (order by s.meaning <> 'waiting', not s.is_taken, not s.is_default, s.n desc)
            from mend._statuses_in(statuses) as s
            where c.name = columns ->> 'status' and s.meaning in ('waiting', 'retrying')
                and (c.category <> 'N' or s.spelling ~ '^-?[0-9]+$')
            order by 2
            limit 4
        )
        union all
        select format('greatest(%s, %I%s)', r.name, columns ->> 'attempts', x.more), x.cost
        from (values ('', 5), (' + 1', 6)) as x (more, cost)
        where r.role = 'max_attempts' and columns ? 'attempts'
        union all
        select format('least(%s, %s)', r.name, b.bound), 6 + row_number() over (order by b.number desc, b.less)
        from (
            select distinct
                x.less, x.constant::integer - x.less as number,
                coalesce((x.constant::integer - x.less)::text, format('%I - %s', x.other_column, x.less)) as bound
            from (
                select k.*, l.less from mend._comparisons(relation, runnable_when) as k
                cross join generate_series(0, 2) as l (less)
                where k.column_name = c.name and (k.other_column is not null or k.constant ~ '^[0-9]{1,9}$')
            ) as x
        ) as b
        where r.role = 'attempts' and coalesce(b.number, 0) >= 0
        union all
        select x.value, x.cost
        from (
            values
            (format('greatest(%s, 1)', r.name), 5, r.role = 'attempts_left'),
            (
                concat('now()', case
                    when mend._has_no_zone(relation, r.name) then ' at time zone ' || mend._zone_in(runnable_when)
                end),
                7, r.role in ('due_at', 'lease') and not (r.role = 'lease' and c.is_nullable)
            ),
            ('false', 7, c.category = 'B'),
            ('null', 8, c.is_nullable and r.role not in ('attempts', 'max_attempts', 'attempts_left')),
            ($sql$''$sql$, 9, c.category = 'S' and r.role <> 'status'),
            ('0', 50, r.role = 'attempts')
        ) as x (value, cost, applies)
        where x.applies
    ) as v (value, cost)
    -- A status may be part of a primary key, as on a table that is partitioned by it. watch then leaves it out of the
    -- row's key.
    where not c.is_generated and not exists (
        select from pg_catalog.pg_constraint as k
        where k.conrelid = relation and k.contype = 'p' and c.place = any(k.conkey)
            and (r.role <> 'status' or cardinality(k.conkey) = 1)
    );
$$;

-- The fewest changes that requeue the most rows, and how many of the `failed_rows` they requeue. A requeued row meets
-- the `goal` now, is neither failed, done nor cancelled, and breaks no CHECK that it met before.
-- Not for gateways: it runs the SQL that it is given.
create or replace function mend._search_changes(
    t mend._table, columns jsonb, guess jsonb, state_columns text[], goal text, failed_rows jsonb, made_up jsonb,
    out retry_set text, out fixed_rows bigint
)
language plpgsql stable as $$
declare
    w constant mend._watch := t.watch;
    is_requeued constant text := format(
        '(%s) and %s is not true and %s is not true and %s is not true and %s is not true', goal,
        mend._expression(w.failed_when, 'boolean'), mend._expression(w.done_when, 'boolean'),
        mend._expression(w.cancelled_when, 'boolean'),
        -- Where an error is what marks a failure, one that was left would make the next run look failed too.
        mend._expression(case when strpos(w.failed_when, guess #>> '{tests,has_error}') > 0
            then guess #>> '{tests,has_error}' end, 'boolean'));
    checks constant text := (
        select coalesce(string_agg(format('(%s) is not false', pg_get_expr(k.conbin, k.conrelid)), ' and '), 'true')
        from pg_catalog.pg_constraint k
        where k.conrelid = t.relation and k.contype = 'c' and mend._is_built_in(k.conbin) and exists (
            select from mend._columns_of(t.relation) c
            where c.place = any (k.conkey) and c.name = any (state_columns)));
    named text[] := mend._mentioned_columns(t.relation, format('%s and %s', is_requeued, checks));
    parts record;
begin
    named := named || array(
        select unnest(mend._mentioned_columns(t.relation, c.generated_as)) from mend._columns_of(t.relation) c
        where c.name = any (named) and c.generated_as is not null);

    with options as (
        select x.column_name as name, count(*) + 1 as choices, min(x.cost) as first_cost,
            string_agg(format(', (%L, %s, (%s)::%s)',
                format('%I = %s', x.column_name, x.value), x.cost, x.value, c.type), '') as list
        from mend._changes_to(t.relation, columns, guess -> 'statuses', w.runnable_when) x
        join mend._columns_of(t.relation) c on c.name = x.column_name
        where x.column_name = any (named) and x.column_name = any (state_columns)
        group by x.column_name
    ),
    -- Columns are left out from the point where there would be over 20,000 combinations.
    affordable as (
        select * from (select *, sum(ln(choices)) over (order by first_cost, name) as size from options) o
        where size < ln(20000)
    )
    select
        string_agg(format('%I %s', c.name, c.type), ', ') as definitions,
        string_agg(format('%s as %I', coalesce(c.generated_as, quote_ident(c.name)), c.name), ', ') as generated,
        string_agg(format('%s as %I', case when o.name is null then format('failed.%I', c.name)
            else format('c%s.value', c.place) end, c.name), ', ') as changed,
        string_agg(format(
            'cross join lateral (select v.* from (select failed.*) failed, lateral (values (null, 0, %I)%s) v) '
            'c%s (change, cost, value)', c.name, o.list, c.place), ' ') filter (where o.name is not null) as joins,
        string_agg(format('c%s.change', c.place), ', ' order by o.first_cost, c.place)
            filter (where o.name is not null) as changes,
        string_agg(format('c%s.cost', c.place), ' + ') filter (where o.name is not null) as cost
    into parts
    from mend._columns_of(t.relation) c left join affordable o on o.name = c.name
    where c.name = any (named) or c.name = any (state_columns) or c.name = any (
        mend._mentioned_columns(t.relation, t.is_failed));
    if parts.joins is null then
        return;
    end if;

    -- Each copy of a row goes under the table's own name, by which the worker's condition may refer to it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        select concat_ws(', ', %6$s), count(*) filter (where copy.is_real)
        from (
            select e.value, e.ordinality <= jsonb_array_length($1) from jsonb_array_elements($1 || $2) with ordinality e
        ) copy (fields, is_real)
        cross join lateral (select %3$s from jsonb_to_record(copy.fields) %1$I (%2$s)) failed
        cross join lateral (select %8$s, %10$s from (select failed.*) %1$I) before (is_failed, is_valid)
        %5$s
        cross join lateral (select %9$s, %10$s from (select %3$s from (select %4$s) %1$I) %1$I)
            after (is_requeued, is_valid)
        where (copy.is_real or before.is_failed) and after.is_requeued
            and (after.is_valid or not before.is_valid)
        group by %6$s
        order by 2 desc, count(*) desc, num_nonnulls(%6$s), min(%7$s), 1
        limit 1
        $sql$,
        (t.source).table_name, parts.definitions, parts.generated, parts.changed, parts.joins, parts.changes,
        parts.cost, t.is_failed, is_requeued, checks)
    into retry_set, fixed_rows using failed_rows, coalesce(made_up, '[]');
end;
$$;
