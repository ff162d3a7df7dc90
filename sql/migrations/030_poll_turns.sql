-- A poll remembers which of its phases are slow or were passed over.
alter table mend._poller add column phases jsonb, add column stalls_sought_from bigint;
alter type mend._poll_phase
add attribute waits integer,
add attribute is_slow boolean,
add attribute problem text,
add attribute cut_offs integer,
add attribute cut_off_at timestamptz;

-- A table is read before any task is locked, so its tasks are reviewed in a later phase. The list can be long, and
-- ids do not compress.
alter table mend._read_state
drop column reviewed_up_to,
add column to_review bigint[],
add column reviewed integer not null default 0;
alter table mend._read_state alter column to_review set storage external;

-- The trigger can put off a success as it does a failure.
alter table mend._pending_failure add column successes integer;

create type mend._poll_progress as (
    counts mend._action_count [],
    ran mend._poll_phase [],
    unfinished mend._poll_phase [],
    requeued bigint,
    was_cut_off boolean
);
