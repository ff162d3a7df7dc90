-- How long a loop may go on, and how large its next batch may be. A statement that statement_timeout cancels keeps
-- nothing, so a call whose work grows with a backlog must stop before that, and leave the rest for the next call. These
-- read the server's clock and not mend.now(), since the timeout does too.

-- The session's statement_timeout, or null for none.
create or replace function mend._statement_timeout() returns interval
language sql stable as $$
    select nullif(pg_catalog.current_setting('statement_timeout')::interval, '0');
$$;

-- Whether the statement_timeout has passed, which tells its cancel from one that a person or a client sent.
create or replace function mend._has_timed_out() returns boolean
language sql as $$
    select (pg_catalog.clock_timestamp() >= pg_catalog.statement_timestamp() + mend._statement_timeout()) is true;
$$;

-- When work that begins now should stop: after `time_limit`, or when 60% of the statement_timeout has passed. The rest
-- of the timeout is left for the last batch, which can run over. With neither, the result is infinite.
create or replace function mend._stop_at(time_limit interval default '5 seconds') returns timestamptz
language sql as $$
    select least(
        pg_catalog.clock_timestamp() + time_limit,
        pg_catalog.statement_timestamp() + mend._statement_timeout() * 0.6,
        'infinity'
    );
$$;

-- How many items fit before `ends_at` if one takes as long as `pace`. It is at least 1, so that every call makes
-- progress, and at most `most`.
create or replace function mend._items_before(ends_at timestamptz, pace interval, most integer default 10000)
returns integer
language sql as $$
    select greatest(1, least(
        most,
        (extract(epoch from ends_at) - extract(epoch from pg_catalog.clock_timestamp()))
        / greatest(extract(epoch from pace), 0.000001)
    ))::integer;
$$;
