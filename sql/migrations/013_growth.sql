-- What lets a poll read only what it has to act on.

-- When the poller is to look at an incident. Whoever changes one adds a row, which cannot wait or conflict.
create table mend._incident_alarm (
    incident_id bigint not null,
    alarm_id bigint generated always as identity,
    look_at timestamptz not null,
    primary key (incident_id, alarm_id)
);
create index _incident_alarm_due on mend._incident_alarm (look_at);

insert into mend._incident_alarm (incident_id, look_at)
select i.incident_id, i.opened_at from mend._incident as i
where i.closed_at is null or exists (select from mend._incident_task as m where m.incident_id = i.incident_id);

-- Until the table is analyzed, _incident_ended and _incident_resting look as good for a lookup by cause as its own
-- index. So each has a condition that is always true of its rows, but that such a lookup does not state.
create index _incident_ended on mend._incident (queue_id, closed_at) where closed_at > '-infinity';
create index _incident_folded on mend._incident (folded_into) where folded_into is not null and closed_at is null;
create index _incident_resting on mend._incident (queue_id, coalesce(auto_redriven_at, opened_at))
where closed_at is null and coalesce(auto_redriven_at, opened_at) is not null;

-- Once its canaries have succeeded, nothing that a redrive has released need be read again.
alter table mend._redrive add column has_passed boolean not null default false;
create index _redriven_order on mend._redriven (redrive_id, released_at, task_id);

-- A part of a poll: a chore, or one half of the work on a queue's table. `batch` is the size of its next turn.
create type mend._part as (name text, queue text, batch integer, done bigint);
create type mend._deed as (action text, tasks bigint);

-- What lets a change of one setting leave the others unread.
create index _pause_held on mend._pause (queue_id, scope) where paused_at is not null;
create index _guard_of_breaker on mend._guard (breaker_id);
create index _limited_of_limit on mend._limited (limit_id, queue_id, scope);
create index _compensation_undoer on mend._compensation (undo_queue_id);
create index _recovery_mender on mend._recovery (recovery_queue_id);
create index _source_of_table on mend._source (schema_name, table_name);
create index _incident_of_org on mend._incident (org) where org is not null and closed_at is null;

create index _checkpoint_to_undo on mend._checkpoint (task_id) where undo is not null;
create index _audit_of_incident on mend._audit (incident_id) where incident_id is not null;

-- A rule of retention is one length of time, `keep`. `keeps` has the length that each scope of its queue has chosen.
alter type mend._reach
drop attribute scope, drop attribute overridden, add attribute keep text, add attribute keeps jsonb;

-- The queues whose table or handler a login serves.
create index _queue_served on mend._queue (run_as) where run_as is not null;
