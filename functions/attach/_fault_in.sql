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
