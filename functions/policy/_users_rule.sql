-- The first of a queue's own rules to match, as '<class> <rule>', or null.
create or replace function mend._users_rule(q mend._queue, e mend._report, for_org text, for_site text) returns text
language plpgsql stable as $$
begin
    return (
        select r.class || ' ' || r.name
        from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (select * from mend._rule x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) r
        where num_nonnulls(r.pattern, r.error_type, r.code, r.http_status, r.fingerprint) > 0
            and (r.http_status is null or r.http_status = e.http_status)
            and (r.code is null or mend._fold(r.code) = mend._fold(e.code))
            and (r.error_type is null or r.error_type in (e.error_type, split_part(e.error_type, '.', -1)))
            and (r.pattern is null or left(e.message, 2000) ~* r.pattern)
            -- A subquery is worked out once, and only if a rule asks.
            and (r.fingerprint is null
                or r.fingerprint = (select mend.fingerprint(e.message, e.error_type, e.code, e.http_status)))
        order by r.site nulls last, r.org nulls last, r.fingerprint nulls last, r.priority desc, r.name
        limit 1
    );
exception when invalid_regular_expression then
    -- set_rule has tried the pattern, but the engine can still give up on some text. The failure comes first.
    return null;
end;
$$;
