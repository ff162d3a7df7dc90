-- Remembers recent errors that hold no secret. Masking, classifying and fingerprinting are most of the cost of a
-- failure, and failures come in bursts that differ only by an id. So mend._error_cache keeps a sample of them under a
-- key that ignores ids, and an error that is found there skips all three.

-- The key of an error, or null for one that is too long to keep. The stand-in for an id is long because some secrets
-- are recognized by their length. A traceback repeats the message, ids and all, so that part is left out of its digest.
create or replace function mend._cache_key(
    message text, error_type text, code text, http_status integer, traceback text
) returns text
language sql stable as $$
    select case when octet_length(message) <= 2000 and (octet_length(traceback) > 32768) is not true then format(
        '%L %L %s %s %s', error_type, code, http_status,
        sha256(convert_to(replace(traceback, message, chr(1)), getdatabaseencoding())),
        mend._with_ids_as(message, '00000000000000000000000000000000')
    ) end collate "C";
$$;

-- The cache's row for an error, or nulls. Only one miss in 32 is cached, so that messages which never repeat cost
-- little.
create or replace function mend._cached_error(
    message text, error_type text, code text, http_status integer, traceback text
) returns mend._error_cache
language plpgsql as $$
declare
    sought constant text := mend._cache_key(message, error_type, code, http_status, traceback);
    hit mend._error_cache;
begin
    select f.class, f.rule, f.fingerprint into hit.class, hit.rule, hit.fingerprint
    from mend._error_cache f where f.cache_key = sought collate "C";
    if found then
        return hit;
    end if;

    -- A serializable transaction that wrote to the cache would conflict with every other one that reads it.
    if random() < 1 / 32::float8 and current_setting('transaction_isolation') <> 'serializable'
        and octet_length(sought) <= 2000 and message not like '%  File "%'
    then
        insert into mend._error_cache (cache_key, class, rule, fingerprint, expires_at)
        select sought, coalesce(r.class, 'unknown'), r.rule,
            (select min(f) from unnest(m.alike) a, mend.fingerprint(a, error_type, code, http_status) f
                having count(distinct f) = 1),
            mend.now() + interval '10 minutes'
        from (select array[message, mend._with_ids_as(message, repeat('0', 32))]) m (alike),
            mend._builtin_rule(message, error_type, code, http_status) r
        where (
            select bool_and(mend._mask(a) = a and mend._clean(t, 65536) is not distinct from t)
            from unnest(m.alike) a, replace(traceback, message, a) t);
    end if;
    return null;
end;
$$;
