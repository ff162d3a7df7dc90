-- What the everyday failure need not work out afresh.

-- The waits after a task's first failures, before jitter. Null if a narrower policy or a pause has a say.
alter table mend._queue add column waits interval[];

-- Recent errors that hold no secret, and what the built-in rules make of them; see mend._recall_error.
-- Two rows can be alike, so that adding one never waits.
create table mend._familiar_error (
    likeness text collate "C" not null,
    matched text not null,
    forget_at timestamptz not null,
    error_id bigint generated always as identity,
    primary key (likeness, error_id)
);
create index _familiar_error_age on mend._familiar_error (forget_at);

-- What the built-in rules make of it, if that is known already.
alter type mend._report add attribute matched text;
