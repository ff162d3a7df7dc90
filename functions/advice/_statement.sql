-- A call of a set_* function for the queue, org and site of `q`, in lines that fit a terminal.
-- Each of `arguments` is SQL already, and null ones are left out.
create or replace function mend._statement(routine text, q mend._queue, variadic arguments text[]) returns text
language plpgsql stable as $$
declare
    line text := format('select mend.%s(%s', routine, mend._literal(q.name, null));
    lines text := '';
    argument text;
begin
    foreach argument in array array_remove(
        arguments || mend._argument('org', q.org) || mend._argument('site', q.site), null)
    loop
        if length(line || argument) > 70 then
            lines := lines || line || e',\n';
            line := '    ' || argument;
        else
            line := line || ', ' || argument;
        end if;
    end loop;
    return lines || line || ');';
end;
$$;
