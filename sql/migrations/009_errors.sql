-- What mend._read_error makes of an error. Its class, its fingerprint and its headline all come from this.
create type mend._reading as (
    -- The error that was raised last, without frames, and the one at the root of it, if that is another.
    message text,
    root_cause text,
    -- The words of the whole chain and of its two ends, without anything that the user supplied.
    wording text,
    outer_wording text,
    root_wording text,
    -- The quoted names of what broke, such as columns. They tell faults apart, but say nothing of the class.
    names text
);

-- For a failure that reads as auth or quota: the success that it followed. See mend._weigh_guess.
alter table mend._failure add column after_success text;
create index _failure_after_success on mend._failure (after_success) where after_success is not null;

alter type mend._ruling
add attribute after_success text,
-- True when an auth or quota failure is taken for the task's own.
add attribute is_own boolean;
