-- With no setting, the dead letters of an outage are tried one at a time, and follow in waves once one succeeds.
begin;
select no_plan();
\ir outage.psql

select test.queue('q'), pg_temp.add('q', 200, '{a,b}'), pg_temp.exhaust('q');
select is((select count(*) from mend.dead_letters), 200::bigint, 'the third failure makes a dead letter');
select matches(
    (select mend._next_auto_redrive(i) from mend._incident as i where i.org = 'a'),
    'one task is tried again automatically in 5 min', 'and the page says what comes next'
);
select is(
    pg_temp.minutes_with_calls('q', 100, 'HTTP 503'), '{5,15,35,65,95}',
    'one task is tried once, after 5 minutes and then at doubling intervals up to 30'
);
select results_eq(
    $$select org, count(distinct task_id), count(*) from mend.failures where seq > 3 group by 1 order by 1$$,
    $$values ('a', 3::bigint, 3::bigint), ('b', 2, 2)$$, 'orgs and their tasks take turns'
);
select is((select count(*) from mend.incidents), 2::bigint, 'and no canary opens an incident');
select is((select count(*) from mend._redriven), 5::bigint, 'or takes on the other tasks');

select test.poll('25 min');
select is(pg_temp.calls('q', 5), '{1,2,4,8,16}', 'after a success the rest follow at a growing pace');
select is(pg_temp.calls('q', 2, 'HTTP 503'), '{32,0}', 'and stop when failures return');
select is((select state from mend.redrives order by redrive_id desc limit 1), 'halted', 'which shows');
select is(
    pg_temp.calls('q', 10), '{32,0,0,1,2,4,8,9,10,11}', 'the next redrive grows slowly near the pace that failed'
);
select pg_temp.calls('q', 10);
select is((select count(*) from mend.tasks where queue = 'q' and state = 'succeeded'), 200::bigint, 'all succeed');

select test.queue('paused'), pg_temp.add('paused', 40), pg_temp.exhaust('paused'), mend.pause('paused');
select pg_temp.calls('paused', 60);
select is_empty($$select from mend.redrives where queue = 'paused'$$, 'a paused queue gets no canary');
select mend.resume('paused');
select is(pg_temp.calls('paused', 3), '{1,2,4}', 'until it is resumed');
select mend.pause('paused'), pg_temp.calls('paused', 30), mend.resume('paused');
select is(pg_temp.calls('paused', 1), '{8}', 'and a pause lets nothing pile up');
select mend.acknowledge(incident_id) from mend.incidents where queue = 'paused';
select is(pg_temp.minutes_with_calls('paused', 40), '{}', 'whoever acknowledges the incident takes it over');

select test.queue('busy'), pg_temp.add('busy', 300), pg_temp.exhaust('busy'), pg_temp.calls('busy', 8);
select max(pg_temp.backlog_after_working('busy', 10)) as backlog from generate_series(1, 15) \gset
select cmp_ok(:backlog, '<=', 10, 'no more are released than workers can do, to keep healthy tasks moving');
select mend.pause('busy');

select test.queue('silent'), pg_temp.add('silent', 20), pg_temp.exhaust('silent');
select count(test.poll('30 min')) from generate_series(1, 48);
select is(cardinality(test.claim('silent')), 6, 'a canary with no answer is replaced, but ever more slowly');
select is(mend.redrive(queue => 'silent'), 14, 'and a person can redrive the rest meanwhile');
select mend.pause('silent');

select test.queue('long'), pg_temp.add('long', 5), pg_temp.exhaust('long');
select sum((pg_temp.calls('long', 1, 'HTTP 503', '30 min'))[1]) as calls from generate_series(1, 4 * 48) \gset
select is(:calls, 143, 'an outage of days costs two calls an hour, for three days');
select is(
    (select auto_redrive_at from mend._incident order by incident_id desc limit 1), null, 'and then costs polls nothing'
);

select test.queue('bug'), pg_temp.add('bug', 30), pg_temp.exhaust('bug');
select pg_temp.calls('bug', 120, 'HTTP 503', only_key => 'bug 1');
select results_eq(
    $$select key, failures from mend.tasks where queue = 'bug' and state <> 'succeeded'$$, $$values ('bug 1', 7)$$,
    'one task with a fault of its own keeps no other dead, and is then left for a person'
);

select test.queue('orgs'), pg_temp.add('orgs', 100, '{down,up}'), pg_temp.exhaust('orgs');
select pg_temp.calls('orgs', 30, 'HTTP 503', only_org => 'down');
select is(
    (select count(*) from mend.tasks where org = 'up' and state = 'succeeded'), 50::bigint,
    'an org that is still down does not hold up one that is back'
);

select * from finish();
rollback;
