-- The functions that only a role with a grant of its own may call. They run SQL on whatever table or function
-- they are given, so as RPCs they would reach schemas that a gateway does not expose.
-- build.sh gathers them from a line in each one's file, which starts "Not for gateways".
create or replace function mend._not_for_gateways() returns name[]
language sql stable as $$
    select '{@not_for_gateways@}'::name[];
$$;
