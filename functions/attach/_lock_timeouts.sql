-- How often putting rows back has timed out on a lock in this transaction.
--
-- The application may be waiting for a row that the poll has written, and looks for a deadlock after deadlock_timeout.
-- The poller must not be waiting for it then. So only two waits of a poll are 50 ms long and the others 1 ms, and a
-- table gets about 30 of those, which is enough to single out a locked row in the largest batch.
create or replace function mend._lock_timeouts() returns integer
language sql stable as $$
    select coalesce(nullif(current_setting('mend.lock_timeouts', true), ''), '0')::integer;
$$;
