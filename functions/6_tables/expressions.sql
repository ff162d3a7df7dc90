-- Refuses an argument unless its statement is a single one that PostgreSQL accepts. Nothing is planned or run:
-- OPEN parses a statement before it refuses one that returns no rows, and that refusal names the command.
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

create or replace function mend._refuse_sql(argument text, given text, problem text) returns void
language plpgsql stable as $$
begin
    raise exception 'bad %: %: %', argument, quote_nullable(left(given, 200)), problem
        using errcode = '22023', hint = format('%s must be %s.', argument, case split_part(argument, '_', -1)
            when 'when' then 'a condition over a row, as after WHERE'
            when 'since' then 'an expression over a row that gives a time'
            when 'set' then 'what would follow SET in an UPDATE of the table'
            when 'function' then 'the name of a function that takes the key as text'
            else 'an expression over a row'
        end);
end;
$$;

-- The first argument of a watch that no longer works for the caller, if any, and why. Planning an expression can
-- run its code, so this is for the table's own login.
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
        -- A poll tries all that reads in one statement, and goes into detail only if that fails.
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
-- An expression stands once in brackets and once in a CASE, which only a whole expression survives.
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
