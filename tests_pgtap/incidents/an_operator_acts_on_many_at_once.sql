-- acknowledge_incidents and cancel_many.
begin;
select no_plan();
\ir ../access/tenants.psql

select test.queue('q'), test.bury('q', 'a', org => 'acme'), test.bury('q', 'g', org => 'globex');
select test.bury('q', 'other', 'another cause', 'acme');
select (test.task('a')).incident_id as acme, (test.task('g')).incident_id as globex \gset

select is(
    test.answer('acme_admin', format('select mend.acknowledge_incidents(%s, all_orgs => true)', :acme)),
    format('[%s]', :acme), 'a tenant acknowledges a cause in their own org alone'
);
select is(mend.acknowledge_incidents(:globex), array[:globex]::bigint[], 'by default it takes the incident named');
select is(
    mend.acknowledge_incidents(:globex, all_orgs => true), array[:acme, :globex]::bigint[],
    'and with all_orgs its cause in every org'
);
select is(
    array(select i.state from mend.incidents as i order by i.incident_id), '{acknowledged,acknowledged,open}',
    'just those are acknowledged'
);

select mend.enqueue('q', key => 'done'), test.work('q');
select throws_ok(
    $$select mend.cancel_many(array[test.id('a'), test.id('done')])$$, 'MN003', null, 'a closed task stops them all'
);
select is(
    test.code('acme_admin', $$select mend.cancel_many(array[test.id('other'), test.id('g')])$$), 'MN002',
    'and so does another tenant''s'
);
select throws_ok('select mend.cancel_many(null)', '22023', null, 'the list is required');
select throws_ok($$select mend.cancel_many('{null}')$$, 'MN002', null, 'null is no task');
select test.act('acme_admin', $$select mend.cancel_many(array[test.id('a'), test.id('other'), test.id('a')])$$);
select is(
    array[test.state('a'), test.state('other'), test.state('g')], '{cancelled,cancelled,dead}',
    'a tenant cancels their own, in any order and with repeats'
);

select * from finish();
rollback;
