-- Capture cannot refuse a key past the limit, so it indexes a digest of it.
create or replace function mend._indexable(key text) returns text
language sql stable as $$
    select case
        when octet_length(key) <= 1024 then key
        else left(key, 100) || '...' || encode(sha256(convert_to(key, 'UTF8')), 'hex')
    end;
$$;
