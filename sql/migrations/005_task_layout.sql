-- PostgreSQL sets up every index of a table for each statement that writes it. So the task's row has five,
-- and what only some tasks are found by is in tables that only those tasks enter.
-- functions/store writes all three, and its _violations.sql says what holds of them.

drop index
mend._task_due, mend._task_open_key, mend._task_leased, mend._task_stale, mend._task_deadline,
mend._task_failing, mend._task_incident, mend._task_swept;

-- The tasks of each key, in order. An open task has the last place there is, so a key can have only one.
create table mend._task_key (
    queue_id bigint not null,
    task_id bigint not null,
    -- Its id, once it has closed.
    place bigint not null default 9223372036854775807,
    -- Empty for no org.
    org text collate "C" not null,
    -- A key too long to index is here as a digest.
    key text collate "C" not null,
    -- In a sweep, the version that the row had when it was handed out.
    version text
);
insert into mend._task_key (queue_id, org, key, task_id, version, place)
select
    queue_id, coalesce(org, '') as org, key, task_id, version,
    case when closed_at is null then 9223372036854775807 else task_id end as place
from mend._task
where key is not null;
-- The key comes first, so that no plan reads all of a queue's to find one.
alter table mend._task_key add primary key (key, org, queue_id, place);

-- The open tasks of each incident. Incident 0 has those that wait for the poller to give them one.
create table mend._incident_task (
    incident_id bigint not null,
    task_id bigint not null,
    primary key (incident_id, task_id)
);

alter table mend._task
alter column run_at drop not null,
-- The step that the attempt under way is in. `begun_step` outlives the attempt.
add column step text;

-- A task that has saved a step since it was held no longer needs a person.
update mend._task set verdict = null, incident_id = null
where verdict = 'held' and failing_since is null and closed_at is null;

update mend._task
set
    key = coalesce(long_key, key),
    run_at = case when state in ('waiting', 'running') then run_at end,
    step = case when token is not null then begun_step end
where long_key is not null
    or state in ('recovering', 'compensating', 'dead')
    or (token is not null and begun_step is not null);

insert into mend._incident_task (incident_id, task_id)
select incident_id, task_id from mend._task where incident_id is not null and closed_at is null;

alter table mend._task
drop column long_key,
drop column version,
drop column unpaired,
drop constraint _task_pkey,
add primary key (task_id);

-- Every open task, in the order in which they are due. A lease that has run out comes up in the same scan
-- as a due retry. Tasks that wait for a child or a person have no time, and come last.
create index _task_due on mend._task (queue_id, run_at, task_id) where closed_at is null;

-- When the watchdog must next look at a task: the expression of mend._alarm_at.
create index _task_alarm on mend._task (
    queue_id, least(case when token is null then stale_at else run_at end, warn_at, deadline_at)
)
where least(case when token is null then stale_at else run_at end, warn_at, deadline_at) is not null;

-- A tenant's dashboard. The keys are nearly all equal, and B-tree deduplication is off because it slowed deletes.
create index _task_failing on mend._task (org, queue_id) with (deduplicate_items = off)
where org is not null and failures > 0 and closed_at is null;

-- A failure of an attached row can be told twice in one transaction, by the trigger and by report_failure.
-- The first is marked with this, so that the second is the same attempt.
create type mend._pairing as (
    origin text,
    xact xid8,
    -- What the task was before, in case the failure has to be judged again.
    former_state text,
    probing bigint
);
alter table mend._failure add column pairing mend._pairing;

-- What mend._judge decided about one failure.
drop type mend._ruling cascade;
create type mend._ruling as (
    report mend._report,
    -- For the history.
    failed_at timestamptz,
    failed_attempt integer,
    max_attempts integer,
    spent boolean,
    class text,
    rule text,
    step text,
    pairing mend._pairing,
    -- The task's new values.
    state text,
    verdict text,
    retry_at timestamptz,
    attempt integer,
    free_failures integer,
    failing_since timestamptz,
    stale_at timestamptz
);

-- What the floors below the doors know of one; see mend._door.
create type mend._traits as (
    leases boolean,
    has_runs boolean,
    policy mend.policy,
    described_as text,
    work_comes_from text,
    due_task_is text
);
