-- Opening, probing and closing.
begin;
select no_plan();

select test.queue('q'), mend.set_breaker('q', failures => 3);
select count(mend.enqueue('q', key => n::text)) from generate_series(1, 20) as n;
select test.claim('q', 8);

select
    test.fail('1'),
    test.fail('2'),
    test.complete('3'),
    test.fail('4'),
    test.fail('5', class => 'permanent'),
    test.advance('2 min'),
    test.fail('6');
select is(
    (select state from mend.breakers), 'closed',
    'a success breaks a streak, and a permanent failure does not count'
);
select test.fail('7');
select is((select state from mend.breakers), 'open', 'three in a row open it, however far apart');
select test.complete('8');
select is(test.claim('q'), '{}', 'nothing is claimed, and the success of an earlier claim does not close it');
select alike(
    (select string_agg(detail, ' ') from mend.explain(test.id('9')) where event = 'held'), 'breaker: q is open%',
    'explain says why'
);

select test.advance('1 min');
select is((select state from mend.breakers), 'half_open', 'after open_for');
select is(test.claim('q') || test.claim('q'), '{9}', 'it admits one probe');
select is((test.fail('9')).attempt, 0, 'which spends no attempt');
select is(test.claim('q'), '{}', 'and opens it again by failing');
select test.advance('1 min');
select is(test.claim('q'), '{20}', 'probes come from across the backlog');

create function pg_temp.probe() returns text language sql as $$
    select key from mend.tasks where state = 'running';
$$;
select mend.cancel(test.id(pg_temp.probe()));
select is(cardinality(test.claim('q')), 1, 'a cancelled probe frees its slot');
select mend.defer(test.id(pg_temp.probe()), test.token(test.id(pg_temp.probe())), '1 hour');
select is(cardinality(test.claim('q')), 1, 'so does a deferred one');
select test.fail(pg_temp.probe(), 'HTTP 404');
select is(cardinality(test.claim('q')), 1, 'one that fails permanently');
select test.advance('5 min');
select is(cardinality(test.claim('q')), 1, 'and one that never returns');

create function pg_temp.round(error text default null) returns integer language sql as $$
    select case when error is null then test.complete(key)::text else test.fail(key, error)::text end
    from mend.tasks where state = 'running';
    select cardinality(test.claim('q'));
$$;
select test.poll();
select is(array[pg_temp.round(), pg_temp.round()], '{2,4}', 'each success admits two more');
select is((select state from mend.breakers), 'half_open', 'in a slow start');
create table spent as select sum(attempt) as attempts from mend.tasks;
select is(pg_temp.round('timed out'), 0, 'failures admit none');
select is((select sum(attempt) from mend.tasks), (select attempts from spent), 'and spend no attempt');
select test.advance('1 s');
select is(pg_temp.round(), 1, 'soon it probes again');
select is(array[pg_temp.round(), pg_temp.round(), pg_temp.round()], '{2,3,0}', 'until the backlog is out');
select pg_temp.round(), test.advance('5 min'), pg_temp.round();
select pg_temp.round();
select is((select state from mend.breakers), 'closed', 'and then it holds nothing back');
select is(array_remove(test.alerts(), 'incident'), '{breaker_opened}', 'but the outage may yet come back');
select is(test.poll('3 min'), '{"outages_ended": 1}', 'eight minutes after its last trouble it is over');
select is(array_remove(test.alerts(), 'incident'), '{breaker_opened,breaker_closed}', 'having taken two alerts');
select mend.report_failure('q', 'later', 'boom');
select is((select state from mend.breakers), 'closed', 'and its failures are forgotten');

select * from finish();
rollback;
