begin;
select no_plan();

create function test.holds(queue text) returns text[]
language sql as $$
    select array(
        select concat_ws(' ', h.kind, h.name, h.org, h.site, h.step, h.tasks, h.opens_at - mend.now())
        from mend.holds(holds.queue) as h);
$$;

create function test.held(id bigint) returns text
language sql as $$
    select string_agg(e.detail, ' ') from mend.explain(id) as e where e.event = 'held';
$$;

create function test.overdue() returns boolean
language sql as $$
    select not h.ok from mend.health() as h where h.name = 'overdue';
$$;

-- Gates on a whole queue.
select test.queue('wide'), mend.set_limit('wide', name => 'api', rate => 2, period => '1 min');
select mend.enqueue('wide', key => 'w' || n) from generate_series(1, 5) as n;
select mend.enqueue('wide', run_at => mend.now() + interval '1 day');
select is(test.holds('wide'), '{}', 'a limit with capacity holds nothing');
select test.claim('wide');
select is(test.holds('wide'), '{limit api 3 00:01:00}', 'a spent rate holds the due tasks until a start lapses');
select is(
    test.held(test.id('w5')), 'limit: api allows 2 starts in 00:01:00. The next may start in 00:01:00.', 'explained'
);
select alike(mend.metrics(), '%pg_mend_held_tasks{queue="wide",kind="limit",name="api"} 3%', 'and measured');
select mend.pause('wide');
select is(test.holds('wide'), '{limit api 3 00:01:00,pause 3}', 'a task counts at each gate that holds it');

-- Gates with wait lists.
select test.queue('orgs'), mend.set_limit('orgs', per => 'org', concurrency => 1);
select mend.enqueue('orgs', key => o || n, org => o) from unnest('{a,b}'::text[]) as o, generate_series(1, 3) as n;
select test.claim('orgs');
select is(test.holds('orgs'), '{limit orgs a 2,limit orgs b 2}', 'each org has its row');
select alike(test.held(test.id('a3')), 'limit: orgs for each org allows 1 at once.%', 'explained');
select alike(mend.metrics(), '%pg_mend_held_tasks{queue="orgs",kind="limit",name="orgs"} 4%', 'in one sample');
select mend.cancel(test.id('a3')), test.complete('b1');
select is(test.holds('orgs'), '{limit orgs a 1}', 'neither a cancelled task nor one with a free slot is held');
select mend.pause('orgs', org => 'b');
select is(test.holds('orgs'), '{pause b 2,limit orgs a 1}', 'a pause holds tasks in another gate''s wait list');
select alike(test.held(test.id('b2')), 'pause: the queue is paused for b.%', 'explained');

create role holds_tenant;
select mend.grant_access('holds_tenant', 'viewer', org => 'a');
set local role holds_tenant;
select results_eq('select queue, org, tasks from mend.holds()', $$values ('orgs', 'a', 1::bigint)$$, 'a tenant''s own');
reset role;

-- At a step.
select test.queue('steps'), mend.set_limit('steps', 'call', per => 'org', concurrency => 1);
select mend.enqueue('steps', key => 's' || n, org => 'a') from generate_series(1, 2) as n;
select test.claim('steps');
select test.begin_step('s1', 'call'), test.begin_step('s2', 'call');
select is(test.holds('steps'), '{limit steps/call a call 1}', 'a limit at a step');
select alike(test.held(test.id('s2')), 'limit: steps/call%', 'explained');
select mend.set_breaker('steps', 'call', name => 'phone'), mend.unset_limit('steps', 'call');
select mend.force_breaker('phone', 'open');
select is(test.holds('steps'), '{breaker phone call 1}', 'a breaker at a step');
select alike(test.held(test.id('s2')), 'breaker: phone is forced open.%', 'explained');
select mend.force_breaker('phone', 'closed');
select is(test.holds('steps'), '{}', 'which holds nothing once it is forced closed');

-- A retry budget.
select test.queue('retries', '0'), mend.set_retry_budget('retries', min_per_minute => 1);
select mend.report_failure('retries', 'r' || n, 'boom') from generate_series(1, 3) as n;
select test.claim('retries');
select is(test.holds('retries'), '{budget 2}', 'a spent retry budget');
select alike(test.held(test.id('r3')), 'budget: %', 'explained');
select mend.pause('retries');

-- The other queue kinds.
select test.stories(3), mend.set_limit('stories', concurrency => 1);
select mend.start_run('stories');
select test.items();
select is(test.holds('stories'), '{limit stories 0}', 'a sweep is held though its rows are no tasks yet');

select test.outbox($$kind_from => 'kind'$$);
update outbox set kind = 'sms';
select mend.set_limit('outbox', per => 'step', rate => 1, period => '1 hour');
select test.give_up('{1,2,3}');
select test.poll();
select test.poll('5 min');
select is(test.holds('outbox'), '{limit outbox sms 2 01:00:00}', 'rows of one kind wait to be requeued');
select alike(
    (select test.held(max(task_id)) from mend.tasks where queue = 'outbox' and state = 'waiting'),
    'limit: outbox for each step allows 1 starts%', 'explained'
);

-- Health.
select mend.pause(name) from unnest('{orgs,steps}'::text[]) as name;
update outbox set sent_at = mend.now() where gave_up_at is null;
select test.poll('30 min');
select is(test.overdue(), false, 'retries that wait for a limit are not overdue');
select test.advance('31 min');
select is(test.overdue(), false, 'nor just after it has capacity again');
select test.advance('15 min');
select is(test.overdue(), true, 'but they are if nobody uses that capacity');

-- The gauge of a circuit for one kind of job.
select test.queue('kinds'), mend.set_breaker('kinds', per => 'step', failures => 1);
select mend.report_failure('kinds', 'k', 'boom', step => 'sms', class => 'transient');
select alike(mend.metrics(), '%pg_mend_breaker_open{name="kinds",step="sms"} 1%', 'a circuit names its step');

set local transaction_read_only = on;
select isnt_empty('select * from mend.holds()', 'it only reads');

select * from finish();
rollback;
