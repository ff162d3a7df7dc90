-- Items of a versioned sweep whose rows have not been read since their attempt ended, or that are still out.
-- Until then a change of version is taken to be the job's own write.
create table mend._unsettled (
    queue_id bigint not null references mend._queue on delete cascade,
    -- Empty for no org.
    org text not null,
    task_id bigint not null,
    primary key (queue_id, org, task_id)
);

-- The rested rows that a run has found. `place` is when the row's rest began, and then its place in the source.
create table mend._rested (
    run_id bigint not null references mend._run on delete cascade,
    place bigint[] not null,
    key text not null,
    primary key (run_id, place)
);

-- Unsettled items whose attempts are over, and where to read their rows. The arrays run parallel.
-- noqa: disable=LT01
create type mend._ended as (
    source mend._source,
    org text,
    task_ids bigint[],
    keys text[]
);

-- noqa: enable=LT01

alter table mend._run
-- Since when every call of next_items has been told to come back.
add column held_since timestamptz,
-- The id of the gate that last did so.
add column held_by bigint,
-- How often its provider has said to slow down since its last success, and until when the sweep obeys.
add column refusals integer not null default 0,
add column waits_until timestamptz;
create index _run_waiting on mend._run (queue_id, waits_until) where waits_until is not null;
