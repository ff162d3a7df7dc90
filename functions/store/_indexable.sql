-- A key as mend._task_key has it. A table's row cannot be refused for the length of its key, so that is a digest.
create or replace function mend._indexable(key text) returns text
language sql stable as $$
    select case
        when octet_length(key) <= 1024 then key
        else left(key, 100) || '...' || encode(sha256(convert_to(key, 'UTF8')), 'hex')
    end;
$$;
