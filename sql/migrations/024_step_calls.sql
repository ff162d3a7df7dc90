-- The calls of a task's steps, by which a resumed attempt takes the path that the earlier ones took.

create table mend._step_call (
    task_id bigint not null,
    name text not null,
    number integer not null,
    step text not null,
    suffix integer not null,
    arguments bytea not null,
    begun_at bigint not null,
    error jsonb,
    failed_at bigint,
    went_on_to text,
    token bigint not null,
    place integer not null,
    taken_by bytea not null,
    alias bytea,
    lent_at bigint,
    is_strict boolean not null default false,
    is_outdated boolean not null default false,
    is_passed_over boolean not null default false,
    is_held boolean not null default false,
    mistaken_for integer,
    primary key (task_id, name, number)
);
create index _step_call_taken on mend._step_call (task_id, name, token, place, number);
create index _step_call_of_step on mend._step_call (task_id, step);
create index _step_call_unusual on mend._step_call (task_id, name)
where error is not null or alias is not null or is_passed_over;

alter table mend._wait add column token bigint;
alter table mend._checkpoint add column is_wait boolean not null default false;
