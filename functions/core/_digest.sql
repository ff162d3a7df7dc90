-- A checksum of the script that installed all this, by which the same script knows that it has nothing to do.
create or replace function mend._digest() returns text
language sql stable as $$
    select '@digest@';
$$;
