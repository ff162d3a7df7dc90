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
        (2, 'available', 20, now() at time zone 'UTC', null) $$,
    'a discarded job has one attempt left, and a stuck one keeps its own'
);

update oban_jobs set state = case id when 1 then 'completed' else 'cancelled' end::oban_job_state;
select test.poll();
select is(array[test.state('1'), test.state('2')], '{succeeded,cancelled}', 'and their outcomes are followed');

create function pg_temp.discard(id integer, error text) returns void
language sql as $$
    insert into oban_jobs (id, attempt, state, discarded_at, errors)
    values (id, 20, 'discarded', mend.now() at time zone 'UTC', array[jsonb_build_object('error', error)]);
$$;
create table errors (id integer, banner text, rest text);
insert into errors values
(3, e'(MatchError) no match of right hand side value:\n\n    {:error, :timeout}', e'\n\n    (a 1.0) a.ex:7: A.b/1'),
(4, e'(MatchError) no match of right hand side value:\n\n    Decimal.new("1")', e'\n\n    lib/a.ex:7: A.b/1\n'),
(5, e'(CaseClauseError) no case clause matching:\n\n    %{\n      code: 503\n    }', e'\n\n    A.b/1\n'),
(6, e'(exit) exited in: GenServer.call(A, :b, 5000)\n    ** (EXIT) time out', e'\n    (elixir 1.19.0) a.ex:1: A.b/3'),
(7, '(ArithmeticError) bad argument in arithmetic expression', e'\n    :erlang./(1, 0)\n    lib/a.ex:7: A.b/1\n'),
(8, '(FunctionClauseError) no function clause matching in A.b/1', e'\n\nThe following arguments were given to A.b/1:'),
(9, '(Oban.PerformError) A failed with {:error, :discard}', '');
select pg_temp.discard(id, '** ' || banner || rest) from errors;
select pg_temp.discard(10, '** (Oban.PerformError) A failed with {:discard, "no such user"}');
select pg_temp.discard(11, '** (Oban.PerformError) A failed with :discard');
select test.poll();
select is((select message from mend.failures where task_id = test.id(id::text)), banner, 'error ' || id || ' is whole')
from errors;
select is(array[test.state('10'), test.state('11')], '{null,null}', 'a discard that a worker asked for is no failure');

delete from oban_jobs where id = 3;
select test.poll();
select is(test.state('3'), 'dead', 'a job that the Pruner deletes before its retry reaches a person');

select * from finish();
rollback;
