-- Following a job table by comparison; docs/architecture.md says how these tables work together.

-- What `watch` was told of a table, with its preset's values filled in. Its row in _source has only the name.
alter table mend._source alter column key_column drop not null;
create table mend._watch (
    queue_id bigint primary key references mend._queue on delete cascade,
    preset text,
    -- The arguments that were given, and so outlive a change of the preset.
    given text[] not null,
    search_path text,
    key_from text not null,
    only_when text,
    failed_when text not null,
    done_when text,
    cancelled_when text,
    deleted_means text,
    failed_since text,
    running_since text,
    stuck_after interval,
    error_from text,
    error_type_from text,
    http_status_from text,
    traceback_from text,
    title_from text,
    owner_from text,
    org_from text,
    site_from text,
    kind_from text,
    retry boolean not null,
    retry_set text,
    retry_function text,
    -- Only a preset has these: a statement over {rows} that puts them back, and what the loss of row {key} means.
    retry_query text,
    deleted_from text
);

-- A watch as a call leaves it, and what its preset has to say to the caller.
create type mend._amended as (
    watch mend._watch,
    note text
);

-- How far the looks at a watched or attached table have got. A poll locks this row for its turn at the table.
create table mend._look (
    queue_id bigint primary key references mend._queue on delete cascade,
    -- A digest of what counted as a failure at the last look.
    definition text,
    wants_backfill boolean not null default false,
    -- When the table was first registered. A row that says it failed before then is an old failure.
    began_at timestamptz,
    looked_at timestamptz,
    looked_in xid8,
    read_whole_at timestamptz,
    -- Every failure before this time has been seen. It moves on to the next once transaction `next_after`
    -- and all before it have ended.
    read_from timestamptz,
    next_read_from timestamptz,
    next_after xid8,
    reviewed_up_to bigint not null default 0,
    failed_rows bigint,
    -- Failed rows that cannot be followed, since their key is empty or has a null in it.
    keyless_rows bigint,
    rows_read bigint,
    -- What TRUNCATE changes; see mend._storage_of.
    storage oid[],
    problem text,
    is_usable boolean not null default true,
    advice text
);
insert into mend._look (queue_id) select queue_id from mend._queue where door = 'table';

-- The rows that are failed and whose failure has been dealt with: counted, or left alone as an old one.
-- It outlives a row's task, so that neither retention nor an upgrade makes an old failure look new.
create table mend._known_row (
    queue_id bigint not null,
    -- As in _task_key.
    key text collate "C" not null,
    org text collate "C" not null,
    -- The row's own time of failing or of starting to run, if it has one. A later one is another failure.
    mark timestamptz,
    -- The row of a dead letter has vanished, so any row with its key is another.
    is_gone boolean not null default false,
    -- It was counted as stuck and has not been put back, so a failure in it is the end of that same run.
    is_stuck boolean not null default false,
    primary key (queue_id, key, org)
);

-- What a failed row says.
create type mend._details as (
    mark timestamptz,
    is_stuck boolean,
    message text,
    error_type text,
    http_status integer,
    traceback text,
    title text,
    owner text,
    kind text
);

-- Failures that have been seen and not yet counted. `origin` is `capture` from the trigger, which brings the
-- details, and otherwise `look` or `backfill`, for which the row has yet to be read.
create table mend._sighting (
    sighting_id bigint generated always as identity primary key,
    queue_id bigint not null,
    org text,
    site text,
    key text not null,
    origin text not null,
    xact xid8,
    -- The row failed no earlier than this.
    since timestamptz,
    details mend._details
);
create index _sighting_order on mend._sighting (queue_id, (origin = 'capture'), sighting_id);

-- When its row was put back, until that try has an outcome.
alter table mend._task add column awaited_since timestamptz;

-- Each kind of job in a table has incidents of its own.
alter table mend._incident add column step text;
drop index mend._incident_one_per_cause;
create unique index _incident_one_per_cause
on mend._incident (queue_id, fingerprint, coalesce(org, ''), coalesce(step, '')) where closed_at is null;

-- So that a failure which is taken back can take back the outage that it began.
alter table mend._circuit add column opened_in xid8;

-- When it failed, if that was before it was reported.
alter type mend._report add attribute failed_at timestamptz;

-- The linter wants a space before the [] of a composite type's field.
-- noqa: disable=LT01

-- A watched or attached table, with the pieces of SQL that every statement over it is made of.
create type mend._table as (
    queue text,
    source mend._source,
    watch mend._watch,
    look mend._look,
    relation regclass,
    -- The key's columns, quoted, or else its one expression; and their types.
    key_parts text[],
    key_types text[],
    is_unique boolean,
    -- Over a row: its key and org as text, whether it has failed or is stuck, and the time of either.
    key text,
    org text,
    is_failed text,
    is_stuck text,
    mark text
);

-- Tasks or sightings whose rows were all found in one state.
create type mend._finding as (
    finding text,
    ids bigint[],
    details mend._details[]
);

-- The failed rows that a look found. The arrays run parallel, and one that would say nothing is null.
create type mend._listing as (
    keys text[],
    orgs text[],
    sites text[],
    marks timestamptz[],
    -- On a first look, which of them failed after the table was registered.
    are_new boolean[],
    is_whole boolean,
    -- A row policy may have hidden some.
    is_filtered boolean,
    is_unique boolean,
    definition text,
    -- Every transaction before this one had ended when the look began.
    horizon xid8,
    keyless_rows bigint,
    rows_read bigint,
    advice text
);

-- noqa: enable=LT01
