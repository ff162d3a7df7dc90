create or replace function mend._key(key text) returns text
language plpgsql immutable as $$
begin
    if octet_length(key) > 1024 then
        perform mend._at_most('the size in bytes of key', octet_length(key), 1024);
    end if;
    return key;
end;
$$;
