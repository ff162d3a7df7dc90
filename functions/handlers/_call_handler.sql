-- Calls a handler with the caller's rights. One that takes a second argument gets the task's details too.
-- Not for gateways: it calls the function that it is given.
create or replace function mend._call_handler(handler text, t mend.claimed) returns jsonb
language plpgsql as $$
declare
    own_role constant text := current_setting('role');
    own_path constant text := current_setting('search_path');
    f pg_catalog.pg_proc;
    call text;
    result jsonb;
begin
    select * into f from pg_catalog.pg_proc p
    where p.oid = coalesce(to_regprocedure(handler || '(jsonb, jsonb)'), (handler || '(jsonb)')::text::regprocedure);

    call := format(
        '%s.%I(%s)', f.pronamespace::regnamespace, f.proname, case f.pronargs when 1 then '$1' else '$1, $2' end);
    if f.prorettype = 'void'::regtype then
        execute 'select ' || call using t.payload, to_jsonb(t) - 'payload';
    else
        execute format('select to_jsonb(%s)', call) into result using t.payload, to_jsonb(t) - 'payload';
    end if;

    -- A deferred constraint has to fail here, where it costs this task an attempt, and not at the commit.
    set constraints all immediate;

    -- A role or path that the handler took on must not hinder recording its outcome, or reach the next handler.
    if pg_catalog.current_setting('role') <> own_role or pg_catalog.current_setting('search_path') <> own_path then
        perform pg_catalog.set_config('role', own_role, false), pg_catalog.set_config('search_path', own_path, false);
    end if;
    return result;
end;
$$;
