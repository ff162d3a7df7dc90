-- Checks of the SQL expressions that users give to `mend.watch`. mend._statements_of wraps each expression in a
-- statement that uses it as a poll will. mend._require_sql only parses such a statement, when the table is registered.
-- mend._fault_in also plans it, then and at each poll, so that a dropped column or a lost right is reported with the
-- name of the argument that it breaks.

-- Refuses an argument unless its statement is a single one that PostgreSQL accepts. Nothing is planned or run. OPEN
-- parses a statement and then refuses one that returns no rows, with SQLSTATE 42P11 and the name of the command. So a
-- SELECT is wrapped in DECLARE CURSOR, and a refusal that names DECLARE CURSOR or UPDATE means success.
-- Not for gateways: it parses the SQL that it is given.
create or replace function mend._require_sql(argument text, given text, statement text) returns void
language plpgsql as $$
declare
    unopened refcursor;
begin
    perform 'pragma:disable:security_warnings';
    open unopened for execute case when starts_with(statement, 'select') then 'declare c cursor for ' else '' end
        || statement;
    close unopened;
exception
    when lock_not_available then
        raise;
    when others then
        if sqlstate <> '42P11' or sqlerrm !~ 'DECLARE CURSOR|UPDATE' then
            perform mend._refuse_sql(
                argument, given, case when sqlstate = '42P11' then 'it is more than one statement' else sqlerrm end);
        end if;
end;
$$;

-- The first argument of a watch that cannot be planned with the caller's rights, and why, or no row. Planning an
-- expression can run its code, so call this only under the queue's `run_as` login.
-- Not for gateways: it plans the SQL that it is given.
create or replace function mend._fault_in(relation regclass, w mend._watch, is_thorough boolean default false)
returns table (argument text, given text, problem text)
language plpgsql as $$
declare
    statement text;
begin
    for argument, given, statement in
        select s.* from mend._statements_of(relation, w) s where is_thorough or starts_with(s.argument, 'retry_')
        union all
        -- To keep a poll cheap, the expressions that only read are planned in one statement. If that fails, a second
        -- call with `is_thorough` plans each alone to find the broken one.
        select null, null, format('select %s from %s', string_agg(mend._expression(s.given, 'text'), ', '), relation)
        from mend._statements_of(relation, w) s
        where not starts_with(s.argument, 'retry_')
        having not is_thorough
    loop
        begin
            perform 'pragma:disable:security_warnings';
            execute 'explain ' || statement;
        exception
            -- Planning can ask a shard for its estimates, and no argument is to blame if that is down.
            when lock_not_available or transaction_rollback or connection_exception then
                raise;
            when others then
                if argument is null then
                    return query select * from mend._fault_in(relation, w, is_thorough => true);
                else
                    problem := sqlerrm;
                    return next;
                end if;
                return;
        end;
    end loop;
end;
$$;

-- For each argument of a watch that is SQL, a statement that uses it as a poll will.
--
-- An expression appears once in brackets and once in a CASE. A fragment such as `a) or (b`, which would escape its
-- brackets in a poll's statement, cannot parse in both places.
create or replace function mend._statements_of(relation regclass, w mend._watch)
returns table (argument text, given text, statement text)
language sql stable as $$
    select
        f.key, f.value,
        case
            when f.key = 'retry_set' then format(e'update %s set %s\nwhere false', relation, f.value)
            when f.key = 'retry_function' then format('select %s(null::text) where false', f.value)
            when f.key = 'retry_query' then replace(f.value, '{rows}', format('(select * from %s)', relation))
            else format(
                e'select from %1$s where (%2$s\n)%3$s and case when true then %2$s\nend is null', relation, f.value,
                case split_part(f.key, '_', -1) when 'since' then ' < now()' when 'from' then '::text is null' end
            )
        end
    from jsonb_each_text(to_jsonb(w)) as f
    where f.value is not null and f.key <> 'deleted_from'
        and (f.key ~ '_(when|from|since)$' or (starts_with(f.key, 'retry_') and w.retry))
        and (f.key <> 'key_from' or mend._key_columns(relation, f.value) is null);
$$;

-- Raises the error for a bad SQL argument of mend.watch, with a hint chosen by the suffix of the argument's name.
create or replace function mend._refuse_sql(argument text, given text, problem text) returns void
language plpgsql stable as $$
begin
    raise exception 'bad %: %: %', argument, mend._quote_given(given), mend._repeatable(problem, 300)
        using errcode = '22023', hint = format('%s must be %s.', argument, case split_part(argument, '_', -1)
            when 'when' then 'a condition over a row, as after WHERE'
            when 'since' then 'an expression over a row that gives a time'
            when 'set' then 'what would follow SET in an UPDATE of the table'
            when 'function' then 'the name of a function that takes the key as text'
            else 'an expression over a row'
        end);
end;
$$;
