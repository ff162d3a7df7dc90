-- Reports a part of a poll that failed. A serialization failure dooms the whole transaction, so it goes on up.
create or replace function mend._skipped(part text, code text, problem text) returns text
language plpgsql immutable as $$
begin
    problem := mend._clean(problem, 1000);
    if code = '40001' then
        raise serialization_failure using message = problem;
    end if;
    raise warning 'pg_mend skipped %: %', quote_literal(part), problem using hint = 'The next poll will try again.';
    return format('skipped: %s: %s', part, problem);
end;
$$;
