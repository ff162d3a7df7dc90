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
