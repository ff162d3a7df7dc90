-- What the default automatic redrive leaves for a person.
begin;
select no_plan();
\ir outage.psql

-- Whether any dead letter of a queue has been released, ten minutes on.
create function pg_temp.heals(name text) returns boolean language sql as $$
    select test.poll(), test.poll('5 min'), test.poll('5 min');
    select exists (select from mend.redrives as r where r.queue = name and r.released > 0);
$$;
create function pg_temp.fails(queue text, error text default 'HTTP 503', tasks integer default 5) returns void
language sql as $$
    select test.queue(queue), pg_temp.add(queue, tasks), pg_temp.exhaust(queue, error);
$$;
create function pg_temp.next(name text) returns text language sql as $$
    select mend._next_auto_redrive(i) from mend._incident as i natural join (select queue_id, name from mend._queue) q
    where q.name = next.name;
$$;

select pg_temp.fails('five'), pg_temp.fails('timeout', 'Read timed out');
select ok(pg_temp.heals('five') and pg_temp.heals('timeout'), 'five transient errors or timeouts are an outage');
select pg_temp.fails('four', tasks => 4);
select ok(not pg_temp.heals('four') and pg_temp.next('four') is null, 'four are not');
select mend.report_failure('four', 'late', 'HTTP 503');
select matches(pg_temp.next('four'), '^if five tasks', 'though a page says what a fifth will bring');
select mend.report_failure('four', 'late', 'HTTP 503') from generate_series(1, 2);
select ok(pg_temp.heals('four'), 'and it does');

select test.queue('orgs'), pg_temp.add('orgs', 5, '{a,b,c,d,e}'), pg_temp.exhaust('orgs');
select ok(pg_temp.heals('orgs'), 'they are counted over all orgs');
select is(cardinality(test.claim('orgs')), 1, 'which share one canary');

select pg_temp.fails('bug', 'KeyError: ''customer'''), pg_temp.fails('permanent', 'HTTP 404');
select ok(not pg_temp.heals('bug') and not pg_temp.heals('permanent'), 'other classes are no outage');

select test.queue('crash'), pg_temp.add('crash', 5);
select count((test.claim('crash'), test.poll('6 min'))) from generate_series(1, 40);
select is((select count(*) from mend.dead_letters where queue = 'crash'), 5::bigint, 'five tasks kill their workers');
select ok(not pg_temp.heals('crash'), 'and are not given another');
create table stuck as select n as id, 'new' as status, mend.now() as started_at from generate_series(1, 5) as n;
alter table stuck add primary key (id);
select mend.watch(
    'stuck', 'stuck', failed_when => $$status = 'failed'$$, done_when => $$status = 'done'$$,
    running_since => $$case when status = 'running' then started_at end$$, stuck_after => '5 min',
    retry_set => $$status = 'new'$$
);
do $$
begin
    for round in 1 .. 12 loop
        update stuck set status = 'running', started_at = mend.now() where status = 'new';
        perform test.poll('6 min');
    end loop;
end;
$$;
select is(
    (select count(*) from mend.dead_letters where queue = 'stuck' and reason = 'exhausted'), 5::bigint,
    'so do five rows of a table'
);
select ok(not pg_temp.heals('stuck'), 'and are not requeued again');
select pg_temp.fails('vault', 'lease expired: HTTP 503');
select ok(pg_temp.heals('vault'), 'a provider''s error in the same words is no crash');

select test.queue('chosen', max_attempts => 3), pg_temp.add('chosen', 5), pg_temp.exhaust('chosen');
select ok(not pg_temp.heals('chosen'), 'a number of attempts that someone chose is kept');
select test.queue('class'), mend.set_policy('class', class => 'unknown', max_attempts => 9);
select pg_temp.add('class', 5), pg_temp.exhaust('class');
select ok(pg_temp.heals('class'), 'but one for other failures has no say');

select pg_temp.fails('taken');
select mend.acknowledge(incident_id) from mend.incidents where queue = 'taken';
select ok(not pg_temp.heals('taken') and pg_temp.next('taken') is null, 'an acknowledged incident is a person''s');

select test.queue('deadline'), pg_temp.add('deadline', 5, deadline => '1 day'), pg_temp.exhaust('deadline');
select ok(not pg_temp.heals('deadline'), 'a task with a deadline stays dead');

select pg_temp.fails('doubt');
insert into mend._doubt (task_id, queue_id, step, begun_at, tokens, is_unanswered)
select task_id, queue_id, 'charge', mend.now(), '{}', true from mend._task where key = 'doubt 1';
select ok(not pg_temp.heals('doubt'), 'one with a step in doubt is left out');

select pg_temp.fails('old');
update mend._failure set predates_auto_redrive = true where task_id = test.id('old 1');
select ok(not pg_temp.heals('old'), 'and so is one that was dead before the upgrade');

select pg_temp.fails('off'), mend.set_auto_redrive('off', enabled => false);
select ok(not pg_temp.heals('off') and pg_temp.next('off') is null, 'it can be turned off');
select mend.unset_auto_redrive('off');
select ok(pg_temp.heals('off'), 'and on again');
select mend.set_auto_redrive('off', enabled => false), test.work('off'), test.poll();
select is(test.claim('off'), '{}', 'turning it off stops the one under way');

select test.queue('tenants'), mend.set_auto_redrive('tenants', org => 'no', enabled => false);
select pg_temp.add('tenants', 10, '{no,yes}'), pg_temp.exhaust('tenants'), pg_temp.calls('tenants', 15);
select results_eq(
    $$select distinct org, state from mend.tasks where queue = 'tenants' order by 1$$,
    $$values ('no', 'dead'), ('yes', 'succeeded')$$, 'one org can turn it off for itself'
);

select pg_temp.fails('hourly'), mend.set_auto_redrive('hourly');
select ok(not pg_temp.heals('hourly'), 'a setting replaces the default');

select test.order('order ' || n), test.fail('order ' || n, class => 'permanent') from generate_series(1, 5) as n;
select pg_temp.exhaust('undo'), pg_temp.calls('undo', 15);
select is(
    (select count(*) from mend.tasks where queue = 'undo' and state = 'succeeded'), 10::bigint,
    'undos that an outage stopped are finished'
);
select is_empty($$select from mend.redrives where queue = 'orders'$$, 'and what they undid is not run again');

select test.queue('helped'), test.queue('help'), mend.set_recovery('helped', 'help');
select pg_temp.add('helped', 5), test.work('helped', 'boom'), pg_temp.exhaust('help');
select is((select count(*) from mend.dead_letters where queue = 'help'), 5::bigint, 'five recoveries fail');
select ok(not pg_temp.heals('help'), 'and stay dead, since their tasks no longer wait for them');

select test.outbox('retry => false'), test.poll(), test.give_up('{1,2,3,4,5,6}', 'HTTP 503');
select ok(not pg_temp.heals('outbox'), 'an observed table is never written');
select lives_ok($$select mend.set_auto_redrive('outbox', enabled => false)$$, 'though it may be told so');
select mend.unset_auto_redrive('outbox');

do $$
begin
    for attempt in 1 .. 21 loop
        perform test.poll('1 hour');
        perform mend.fail(c.task_id, c.token, 'HTTP 503') from mend.claim('mend.alerts', 1000) c;
    end loop;
end;
$$;
select cmp_ok(
    (select count(*) from mend.dead_letters where queue = 'mend.alerts'), '>=', 5::bigint, 'alerts die undelivered'
);
select ok(not pg_temp.heals('mend.alerts'), 'and are not sent long after');

select * from finish();
rollback;
