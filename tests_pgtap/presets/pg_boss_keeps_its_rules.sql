-- What a requeue must respect in pg-boss's table. Its workers are run in python/tests/libraries.
begin;
select no_plan();
set local client_min_messages = warning;

create type job_state as enum ('created', 'retry', 'active', 'completed', 'cancelled', 'failed');
create table job (
    name text default 'mail',
    id integer,
    state job_state default 'failed',
    retry_limit integer default 2,
    retry_count integer default 2,
    start_after timestamptz default now() - interval '20 days',
    keep_until timestamptz default now() - interval '6 days',
    started_on timestamptz default mend.now(),
    completed_on timestamptz default mend.now(),
    singleton_key text,
    singleton_on timestamp,
    output jsonb,
    dead_letter text,
    policy text,
    primary key (name, id)
);
create unique index on job (name, state, coalesce(singleton_key, '')) where state <= 'active' and policy = 'stately';
select mend.watch('jobs', 'job');

insert into job (id, output) values (1, '{"value": {"message": "job timed out"}}');
insert into job (id, output, started_on, retry_count) values (2, '{"value": "a thrown string"}', null, 0);
insert into job (id, output, dead_letter) values (3, '{"message": "copied"}', 'graveyard');
insert into job (id, output, policy, state)
values (4, '{"code": 7}', 'stately', 'failed'), (5, null, 'stately', 'retry');
select test.poll();
select bag_eq(
    'select message from mend.failures', array['job timed out', 'a thrown string', '{"code": 7}'],
    'each shape of output is read, and a job with a dead letter queue is left alone'
);

select test.poll('1 hour');
select results_eq(
    'select id, state::text, retry_limit from job where id < 5 order by id',
    $$ values (1, 'retry', 3), (2, 'retry', 2), (3, 'failed', 2), (4, 'cancelled', 2) $$,
    'each gets a fetch, unless its place is taken, and no limit is lowered'
);
select is((select keep_until from job where id = 1), now() + '14 days', 'and is kept for as long as at first');

insert into job (id) values (6);
select test.poll();
delete from job where id = 6;
select test.poll();
select is(test.state('["mail", "6"]'), 'dead', 'a job that maintenance deletes before its retry reaches a person');

select * from finish();
rollback;
