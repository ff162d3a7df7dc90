-- A failure in a job table is known by what its row says, and a requeue is on trial until a worker has taken one.

alter table mend._watch add column runnable_when text, add column unknown_when text;

create type mend._signature as (
    error_hash bigint, attempts bigint, time_hash bigint, content_hash bigint, basis integer
);
create type mend._row_facts as (
    signature mend._signature, is_stuck boolean, is_rewritten boolean, is_in_new_file boolean, copies integer
);

alter table mend._known_row
add column seen_as text not null default 'failed',
add column left_at timestamptz,
add column signature mend._signature,
add column was_inserted boolean not null default false,
add column spent_attempts integer,
add column failing_since timestamptz;
update mend._known_row set seen_as = 'missing', left_at = now() where is_gone;
alter table mend._known_row drop column is_gone;
create index _known_row_seen on mend._known_row (queue_id, seen_as, left_at);

alter table mend._pending_failure
add column signature mend._signature,
add column is_insert boolean not null default false,
add column spent_attempts integer,
add column is_superseded boolean not null default false;

alter table mend._read_state
drop column storage,
add column horizon xid8,
add column first_horizon xid8,
add column files oid[],
add column column_types text,
add column signature_basis integer,
add column time_zone text not null default current_setting('timezone'),
add column has_local_times boolean not null default false,
add column shared_keys bigint,
add column inspected_at timestamptz,
add column row_security text,
add column caution text,
add column is_retry_status_assumed boolean not null default false,
add column lost_at timestamptz[],
add column done_keys bigint[],
add column deleted_rows bigint,
add column is_proven boolean not null default false,
add column trial_since timestamptz,
add column held_since timestamptz;

-- A queue needs no trial if a row that failed has since succeeded or failed again.
update mend._read_state as l
set
    horizon = l.read_xact,
    first_horizon = l.read_xact,
    is_retry_status_assumed = exists (
        select from mend._source as s where s.queue_id = l.queue_id and lower(s.retry_status) = 'pending'
    ),
    is_proven = l.queue_id in (
        select t.queue_id from mend._task as t where t.failures > 1 or (t.failures = 1 and t.state = 'succeeded')
    )
where true;

create table mend._trial_row (
    task_id bigint primary key,
    queue_id bigint not null references mend._queue on delete cascade,
    requeued_at timestamptz not null,
    former_values jsonb,
    column_hashes jsonb not null
);
create index _trial_row_age on mend._trial_row (queue_id, requeued_at);

alter type mend._report add attribute is_superseded boolean;
alter type mend._call add attribute is_superseded boolean;

-- The linter wants a space before the [] of a composite type's field.
-- noqa: disable=LT01
alter type mend._table add attribute is_runnable text, add attribute has_local_times boolean;

alter type mend._listing
drop attribute are_new,
drop attribute is_filtered,
add attribute facts mend._row_facts[],
add attribute is_first boolean,
add attribute is_baseline boolean,
add attribute is_signed boolean,
add attribute is_empty boolean,
add attribute files oid[],
add attribute column_types text,
add attribute signature_basis integer,
add attribute has_local_times boolean,
add attribute shared_keys bigint;

-- noqa: enable=LT01
