-- What mend.causes and mend.advise read, and what their advice sets.

-- Working out a fingerprint would slow every failure, so the poller fills it in afterwards.
alter table mend._failure add column fingerprint text;
create index _failure_unread on mend._failure (queue_id) where fingerprint is null;

alter table mend._rule add column fingerprint text;

-- A row of mend.advise, and the causes that it applies to.
-- noqa: disable=LT01
create type mend._advice as (
    finding text,
    evidence text,
    statement text,
    fingerprints text[]
);

-- noqa: enable=LT01

-- How one task fared with one cause.
create type mend._case as (
    first_at timestamptz,
    last_at timestamptz,
    failures integer,
    -- The attempt that failed last, and how many the policy allowed then.
    attempt integer,
    max_attempts integer,
    -- How often the cause left it with no retry.
    given_up integer,
    -- It succeeded or saved a step, or went on to fail in another way.
    got_past boolean,
    -- Null unless it succeeded with no other failure since, and with no help from a recovery workflow.
    succeeded_at timestamptz
);

create type mend.cause as (
    queue text,
    fingerprint text,
    message text,
    class text,
    tasks bigint,
    orgs bigint,
    failures bigint,
    recovered bigint,
    recovered_after interval,
    first_at timestamptz,
    last_at timestamptz
);
comment on type mend.cause is 'The failures of a queue that share a fingerprint.';
comment on column mend.cause.queue is 'The name of the queue.';
comment on column mend.cause.fingerprint is 'Equal for failures with one cause.';
comment on column mend.cause.message is 'The error''s type and message on one line, from the newest task that met it.';
comment on column mend.cause.class is 'The class of that failure.';
comment on column mend.cause.tasks is 'Tasks that met it.';
comment on column mend.cause.orgs is 'The organizations of those tasks; 0 if they have none.';
comment on column mend.cause.failures is 'How often they met it.';
comment on column mend.cause.recovered is 'Those of the tasks that have since succeeded.';
comment on column mend.cause.recovered_after is 'The median time from first meeting it to that success.';
comment on column mend.cause.first_at is 'Its first failure.';
comment on column mend.cause.last_at is 'Its latest.';

create type mend.advice as (
    queue text,
    finding text,
    evidence text,
    statement text
);
comment on type mend.advice is 'Something that a queue''s history says should change.';
comment on column mend.advice.queue is 'The name of the queue.';
comment on column mend.advice.finding is 'What is wrong and what to do, in a sentence or two.';
comment on column mend.advice.evidence is 'The figures behind it, in words.';
comment on column mend.advice.statement is 'SQL that applies it; null if the change has to be made in your code.';
