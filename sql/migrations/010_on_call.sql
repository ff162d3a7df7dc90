-- Pages, work that has stopped moving, and redrives that start by themselves.

alter table mend._ladder add column acknowledged_for interval, add column stalled_after interval;

alter table mend._incident
-- The place of `target` in the ladder, as that was then.
add column rung integer,
-- What an acknowledgement was given for, and whether a redrive has halted since.
add column acknowledged_tasks bigint,
add column has_halted boolean not null default false,
-- Its alerts that went to readers of all orgs, and how many tasks its cause had in all of them at the last.
add column page_ids bigint[],
add column paged_tasks bigint,
-- The incident of another org whose page stood for this one's.
add column folded_into bigint,
add column auto_redriven_at timestamptz,
-- Whether its last tasks to be released were automatic canaries.
add column is_on_trial boolean not null default false;

update mend._incident as i
set
    rung = i.level - 1,
    acknowledged_tasks = case
        when i.acknowledged_at is not null
            then (select count(*) from mend._incident_task as m where m.incident_id = i.incident_id)
    end
where i.closed_at is null;

-- Work that has stopped moving, and has been told of. Queue 0 stands for the poller itself.
create table mend._stall (
    stall_id bigint generated always as identity primary key,
    queue_id bigint not null,
    org text,
    cause text not null,
    noticed_at timestamptz not null,
    unique nulls not distinct (queue_id, org, cause)
);

-- Tasks that a worker keeps without ending them, by heartbeats or by putting them off, and since when.
-- It is apart from the task's row, so that tasks which do neither pay nothing.
create table mend._lingering (
    task_id bigint primary key,
    queue_id bigint not null,
    -- Another checkpoint is progress, and starts the count afresh.
    checkpoints integer not null,
    token bigint,
    since timestamptz not null,
    last_at timestamptz not null
);
create index _lingering_since on mend._lingering (queue_id, since);

-- Since when the first run of a sweep, or the first look at a table, has been awaited.
alter table mend._queue add column door_opened_at timestamptz;
update mend._queue set door_opened_at = now() where door <> 'tasks';

alter table mend._poller
add column stalls_sought_at timestamptz,
-- What the last poll had to skip, and since when every poll has skipped something.
add column skipped text,
add column skipping_since timestamptz;

create table mend._auto_redrive (
    queue_id bigint not null references mend._queue on delete cascade,
    org text,
    site text,
    scope text not null,
    every interval not null default '1 hour',
    canary integer not null default 1,
    within interval not null default '72 hours',
    primary key (queue_id, scope)
);

-- Set for an automatic redrive: it releases no task that first failed longer ago than this.
alter table mend._redrive add column within interval;

-- A row of mend._stalls.
create type mend._stalled as (
    org text,
    cause text,
    since timestamptz,
    -- One of the tasks, for a person to ask about.
    task_id bigint,
    detail text
);
