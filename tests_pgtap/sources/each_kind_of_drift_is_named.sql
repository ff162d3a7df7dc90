-- Rights and labels that go missing after attach, and a part of a poll that fails.
begin;
select no_plan();

create role keeper;
create schema app;
create type app.state as enum ('pending', 'failed', 'completed');
create table app.jobs (id integer primary key, status app.state);
create function pg_temp.problem() returns text language sql as $$
    select split_part(detail, '. Put', 1) from mend.health() where name = 'sources' and not ok;
$$;

select throws_ok(
    $$ select mend.attach('jobs', 'app.jobs', run_as => 'keeper') $$, '42501', 'role keeper may not use schema app',
    'a role that could not serve the table is refused at attach'
);
grant usage on schema app to keeper;
grant select, update on app.jobs to keeper;
select mend.attach('jobs', 'app.jobs', run_as => 'keeper');

alter type app.state rename value 'pending' to 'queued';
select is(pg_temp.problem(), $$jobs: column status of app.jobs no longer has the value 'pending'$$, 'a renamed label');
revoke update on app.jobs from keeper;
select is(pg_temp.problem(), 'jobs: role keeper may not update column status of app.jobs', 'a lost right to write');
drop owned by keeper;
drop role keeper;
select is(pg_temp.problem(), 'jobs: role keeper no longer exists', 'a role that is gone');

select test.jobs();
select mend.attach('public', 'jobs');
update jobs set status = 'failed' where id = 1;
create or replace function mend._escalate_doubts(scopes text[], max_rows integer, only_queue bigint) returns integer
language sql as $$ select 1 / (max_rows - max_rows); $$;
set local client_min_messages = error;
select is(
    test.poll('2 min'), '{"requeued": 1, "skipped: doubts_told: division by zero": 0}',
    'a part of a poll that fails is reported, and the rest goes on'
);

select * from finish();
rollback;
