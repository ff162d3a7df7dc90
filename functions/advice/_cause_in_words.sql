-- One line that names the cause of a failure, from whatever was reported of it.
create or replace function mend._cause_in_words(f mend._failure) returns text
language sql immutable as $$
    select coalesce(
        mend._headline(f.message, f.error_type), 'HTTP ' || f.http_status, f.code, '(no message)');
$$;
