create or replace function mend._is_holder(token bigint, given_token bigint) returns boolean
language sql immutable as $$
    select token = given_token;
$$;
