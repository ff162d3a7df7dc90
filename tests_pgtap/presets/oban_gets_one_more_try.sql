-- Oban's table, as its migrations leave it.
begin;
select no_plan();
set local client_min_messages = warning;

create type oban_job_state as enum (
    'available', 'scheduled', 'executing', 'retryable', 'completed', 'discarded', 'cancelled'
);
create table oban_jobs (
    id bigint primary key,
    state oban_job_state not null default 'executing',
    worker text not null default 'Shop.Mailer',
    args jsonb not null default '{}',
    errors jsonb[] not null default '{}',
    attempt integer not null,
    max_attempts integer not null default 20 check (attempt between 0 and max_attempts),
    scheduled_at timestamp,
    attempted_at timestamp,
    discarded_at timestamp
);
set local timezone = 'Asia/Tokyo';
select mend.watch('jobs', 'oban_jobs', stuck_after => '1 hour'), mend.set_policy('jobs', jitter => 0, delay => '1 min');

insert into oban_jobs (id, attempt, state, discarded_at, errors)
values (1, 20, 'discarded', mend.now() at time zone 'UTC', array[
    '{"error": "an earlier one"}',
    jsonb_build_object('error', e'** (RuntimeError) no stamps\n    lib/mailer.ex:7: Shop.Mailer.perform/1\n')
]);
insert into oban_jobs (id, attempt, attempted_at) values (2, 3, mend.now() at time zone 'UTC');
select test.poll();
select results_eq(
    'select message, error_type, step, failed_at from mend.failures',
    $$ values ('(RuntimeError) no stamps', 'RuntimeError', 'Shop.Mailer', mend.now()) $$, 'its last error is read'
);
select is(test.wait('1'), '1 min', 'and its time is UTC');

select test.poll('2 hours'), test.poll('1 hour');
select results_eq(
    'select id::integer, state::text, max_attempts, scheduled_at, discarded_at from oban_jobs order by id',
    $$ values
        (1, 'available', 21, now() at time zone 'UTC', null::timestamp),
        (2, 'available', 4, now() at time zone 'UTC', null) $$,
    'a discarded job and a stuck one each have one attempt left'
);

update oban_jobs set state = case id when 1 then 'completed' else 'cancelled' end::oban_job_state;
select test.poll();
select is(array[test.state('1'), test.state('2')], '{succeeded,cancelled}', 'and their outcomes are followed');

select * from finish();
rollback;
