-- Remembers recent errors that hold no secret. Masking, classifying and fingerprinting are most of the cost of a
-- failure, and failures come in bursts that differ only by an id. So mend._error_cache keeps a sample of them under a
-- key that ignores ids, and an error that is found there skips all three.

-- The key of an error, or null for one that is too long to keep. A traceback repeats the message, ids and all, so that
-- part is left out of its digest.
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

-- A message, and the extremes among those that have its key. Masking and fingerprints go by an id's length, by whether
-- it has hyphens, by whether it starts with a digit, and by whether JSON would take it for a number. So what holds for
-- all of these holds for the key.
create or replace function mend._alike(message text) returns setof text
language sql immutable as $$
    select message collate "C"
    union
    select replace(replace(mend._with_ids_as(message, s.number), '/0000', s.after_slash), mend._hex_stand_in(), s.hex)
    from (values
        ('0000', '/00', repeat('0', 24)),
        ('0000', '/0000', '00000000-0000-0000-0000-000000000000'),
        ('000000', '/0000', mend._hex_stand_in()),
        ('111111', '/0000', repeat('1', 24)),
        (repeat('0', 64), '/0000', repeat('f', 63) || '0')
    ) as s (number, after_slash, hex);
$$;

-- The fingerprint of all errors with the key of this one, or null if an id may be part of it, as in "exit code 1234".
create or replace function mend._shared_fingerprint(message text, error_type text, code text, http_status integer)
returns text
language plpgsql immutable as $$
begin
    return (
        select min(f) from mend._alike(message) a, mend.fingerprint(a, error_type, code, http_status) f
        having count(distinct f) = 1);
end;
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
            mend._shared_fingerprint(message, error_type, code, http_status), mend.now() + interval '10 minutes'
        from mend._builtin_rule(message, error_type, code, http_status) r
        where not exists (
            select from mend._alike(message) a, replace(traceback, message, a) t
            where mend._mask(a) <> a or mend._clean(t, 65536) <> t);
    end if;
    return null;
end;
$$;
