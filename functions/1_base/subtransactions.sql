-- Counts the subtransaction ids that pg_mend has taken in this transaction. An EXCEPTION block that writes takes one. A
-- backend has room for 64 in shared memory, and while any transaction has more, every session on the server must look
-- up rows' visibility in pg_subtrans. So code that enters such a block again and again counts it here, and leaves its
-- work for a later transaction well before 64. PostgreSQL forgets the id of a block that is rolled back, as this does.

-- Adds `more` to the count, and returns it.
create or replace function mend._subtransactions(more integer default 0) returns integer
language sql volatile as $$
    select pg_catalog.set_config(
        'mend.subtransactions',
        (coalesce(nullif(pg_catalog.current_setting('mend.subtransactions', true), ''), '0')::integer + more)::text,
        true
    )::integer;
$$;
