-- River's table, with the check and the unique index that a retry has to respect.
begin;
select no_plan();

create type river_job_state as enum (
    'available', 'cancelled', 'completed', 'discarded', 'pending', 'retryable', 'running', 'scheduled'
);
-- A bit for each state, in that order from the right.
create function river_job_state_in_bitmask(bitmask bit(8), state river_job_state) returns boolean
language sql immutable as $$
    select get_bit(bitmask, 8 - array_position(enum_range(state), state)) = 1;
$$;
create table river_job (
    id bigint primary key,
    state river_job_state not null default 'discarded',
    kind text not null default 'send_mail',
    args jsonb not null default '{}',
    metadata jsonb not null default '{}',
    errors jsonb[] default array['{"error": "earlier"}', '{"error": "no stamps", "trace": ""}']::jsonb[],
    attempt smallint not null default 25,
    max_attempts smallint not null default 25,
    scheduled_at timestamptz,
    attempted_at timestamptz,
    finalized_at timestamptz default mend.now(),
    unique_key bytea,
    unique_states bit(8) default '11110101',
    check ((finalized_at is not null) = (state in ('cancelled', 'completed', 'discarded')))
);
create unique index on river_job (unique_key) where river_job_state_in_bitmask(unique_states, state);
select mend.watch('jobs', 'river_job', stuck_after => '1 hour');

insert into river_job (id) values (1);
select test.poll();
select results_eq(
    'select message, step, traceback from mend.failures', $$ values ('no stamps', 'send_mail', null::text) $$,
    'its last error is read'
);

insert into river_job (id, state, attempt, attempted_at, finalized_at, unique_key, metadata)
values
(2, 'running', 3, mend.now(), null, 'own', '{}'),
(3, 'running', 3, mend.now(), null, null, '{"cancel_attempted_at": "2030-01-01T00:00:00Z"}');
insert into river_job (id, unique_key) values (4, 'shared'), (5, 'shared');
select test.poll('2 hours'), test.poll('1 hour');
select results_eq(
    'select id::integer, state::text, max_attempts - attempt, finalized_at from river_job where id < 3 order by id',
    $$ values (1, 'available', 1::smallint, null::timestamptz), (2, 'available', 22::smallint, null) $$,
    'a discarded job has one attempt left, and a stuck one keeps its own'
);
select is(test.state('3'), null, 'a job that was asked to stop is left alone');
select bag_eq(
    $$ select state::text from river_job where unique_key = 'shared' $$, '{available,cancelled}'::text[],
    'of two jobs with one unique key, one runs again'
);

update river_job set state = 'completed', finalized_at = mend.now() where state = 'available';
select test.poll();
select bag_eq(
    $$ select state from mend.tasks where queue = 'jobs' $$, '{succeeded,succeeded,succeeded,cancelled}'::text[],
    'and their outcomes are followed'
);

insert into river_job (id) values (6);
select test.poll();
delete from river_job where id = 6;
select test.poll();
select is(test.state('6'), 'dead', 'a job that the cleaner deletes before its retry reaches a person');

select * from finish();
rollback;
