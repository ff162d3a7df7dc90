begin;
select no_plan();
set local client_min_messages = error;

create role poller;
select mend.grant_access('poller', 'admin');
select test.jobs();
grant select, update on jobs to poller;
create function test.as_poller(statement text) returns text language plpgsql as $$
declare
    answer text;
begin
    set local session authorization poller;
    execute statement into answer;
    reset session authorization;
    return answer;
end;
$$;
create function test.problem(later interval default '0') returns text language sql as $$
    select test.as_poller(format('select test.poll(%L)', later));
    select detail from mend.health() where name = 'sources' and not ok;
$$;

select test.as_poller($w$
    select mend.watch('jobs', 'jobs', failed_when => $$status = 'failed'$$, retry => false)
$w$);
select is(test.problem(), null, 'a table without row security is well');
alter table jobs enable row level security;
select alike(test.as_poller('select test.poll()'), '%drifted: jobs: %row security%', 'the next poll reports a change');
select alike(test.problem(), 'jobs: %row security%role poller%', 'and so does health');
create policy everything on jobs to poller using (true);
select is(test.problem(), null, 'until the role sees every row again');
create policy no_failures on jobs as restrictive using (status <> 'failed');
select alike(test.problem(), 'jobs: its row security has changed%', 'a restrictive policy is a change');
drop policy no_failures on jobs;
select is(test.problem(), null, 'until it is dropped');

create function is_ours(id integer) returns boolean language sql as 'select id < 5';
alter policy everything on jobs using (is_ours(id));
select alike(test.problem(), 'jobs: its row security has changed%', 'so is a narrower one');
select test.as_poller($$ select mend.watch('jobs', 'jobs') $$);
select is(test.problem('1 hour'), null, 'which registering again accepts');
create or replace function is_ours(id integer) returns boolean language sql as 'select false';
select alike(test.problem('1 hour'), 'jobs: row security hides all of its rows%', 'the same policy may hide all');
create or replace function is_ours(id integer) returns boolean language sql as 'select id < 5';
select is(test.problem(), null, 'and cease to');

select mend.detach('jobs');
select mend.attach('jobs', 'jobs', run_as => 'poller');
select is(test.problem(), null, 'that the role which attached a table is under no policy is no change');
set local search_path = pg_catalog;
create table public.found as select test.problem('1 hour') as problem;
reset search_path;
select is((select problem from found), null, 'nor is another search path');

select * from finish();
rollback;
