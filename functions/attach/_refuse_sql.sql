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
