-- Makes a deferred constraint fail here, where it can be caught, and not at the caller's commit.
-- SET CONSTRAINTS would last for the rest of their transaction, so it is rolled back once it has passed.
create or replace function mend._check_constraints() returns void
language plpgsql as $$
begin
    set constraints all immediate;
    raise sqlstate 'MN000';
exception when sqlstate 'MN000' then
    null;
end;
$$;
