-- A cause, as the subject of a sentence.
create or replace function mend._named(f mend._failure) returns text
language sql immutable as $$
    select coalesce(
        '"' || coalesce(mend._headline(f.message, f.error_type), 'HTTP ' || f.http_status, f.code) || '"',
        'The error with no message');
$$;
