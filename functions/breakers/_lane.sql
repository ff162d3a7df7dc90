-- The part of a breaker's traffic that an org, site and step make up, as mend._tally has it. All of it is ''.
create or replace function mend._lane(org text, site text, step text) returns text
language sql immutable as $$
    select coalesce(org, '') || coalesce(chr(31) || site, '') || coalesce(chr(30) || step, '');
$$;
