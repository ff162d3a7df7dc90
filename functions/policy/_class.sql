-- A class that a caller named: a built-in one, or one that a rule of the queue gives.
create or replace function mend._class(q mend._queue, given text) returns text
language plpgsql stable as $$
declare
    built_in constant text[] := array['transient', 'timeout', 'unknown', 'rate_limited', 'auth', 'quota', 'permanent'];
begin
    if given is null or given = any (built_in) then
        return given;
    end if;
    return mend._word(given, 'class', built_in || array(
        select distinct r.class from unnest(mend._enclosing(q.org, q.site)) o (scope)
        cross join lateral (select * from mend._rule x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) r
        where r.class <> all (built_in)
    ));
end;
$$;
