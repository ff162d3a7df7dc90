-- The error cache keeps fingerprints, and `exchange` has a result of its own.

alter table mend._error_cache add column fingerprint text;
alter type mend._report add attribute fingerprint text;

create type mend.exchanged as (
    task_id bigint,
    token bigint,
    key text,
    payload jsonb,
    attempt integer,
    checkpoints jsonb,
    org text,
    site text,
    lease interval,
    outcome text
);
