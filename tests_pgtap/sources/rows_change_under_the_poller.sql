-- Rows that fail again as they are requeued, move to another org, or belong to another table.
begin;
select no_plan();

select test.jobs();
select mend.attach('jobs', 'jobs', org_column => 'owner'), mend.set_policy('jobs', jitter => 0);
create function run_at_once() returns trigger language plpgsql as $$
begin
    update jobs set status = 'failed' where id = new.id;
    return null;
end;
$$;
create trigger run_at_once after update on jobs
for each row when (new.id = 1 and new.status = 'pending') execute function run_at_once();

update jobs set status = 'failed', owner = 'a' where id < 4;
update jobs set owner = 'b' where id = 2;
select test.poll('2 min');
select results_eq(
    $$ select state, attempt, test.wait('1') from test.task('1') $$, $$ values ('waiting', 2, interval '4 min') $$,
    'a row that fails again as it is requeued keeps its next retry'
);
select is(test.state('2'), 'cancelled', 'one given to another org closes the task of the former');

create table parent (id integer primary key, status text);
create table child (id integer references parent deferrable initially deferred);
select lives_ok('insert into child values (1)', 'a poll leaves the caller''s constraints deferred');
insert into parent values (1);

select throws_ok(
    $$ select mend.attach('jobs', 'parent', reset => '{org_column}') $$, 'MN003', null,
    'open tasks keep their table'
);
select throws_ok($$ select mend.attach('jobs', 'jobs', key_column => 'title') $$, 'MN003', null, 'and their key');

create table derived (id integer primary key, state text, status text generated always as (state) stored);
select throws_ok(
    $$ select mend.attach('d', 'derived') $$, '22023', $$bad column: 'status'$$,
    'a generated status cannot be requeued'
);
select mend.attach('d', 'derived', status_column => 'state', failed_status => 'broken');
select throws_ok(
    $$ select mend.attach('d', 'derived', reset => '{status_column}') $$, '22023', null,
    'also when it comes by reset'
);
select mend.attach('d', 'derived', reset => '{failed_status}');
select is(
    (select fields -> 'failed_statuses' from mend.settings where queue = 'd'), '["failed"]',
    'a status can be reset'
);

select * from finish();
rollback;
