-- A cause's state takes in all the orgs that its reader sees, and a tenant can act on and follow their own part.
begin;
select no_plan();
\ir ../access/tenants.psql

select test.queue('mail');
select mend.report_failure('mail', k, 'boom', class => 'permanent', org => o, site => s)
from unnest('{n1,n2,s,g}'::text[], '{acme,acme,acme,globex}'::text[], '{north,north,south}'::text[]) as t (k, o, s);
select test.login('north', 'operator', 'acme', 'north'), test.login('east', 'operator', 'acme', 'east');
select incident_id as globex from mend.incidents where org = 'globex' \gset
create function test.theirs() returns bigint
language sql security definer as $$
    select incident_id from mend.incidents where org = 'acme';
$$;

select mend.acknowledge(test.theirs());
select is(mend.incident(test.theirs()) #>> '{chief,state}', 'open', 'a cause is open while any org''s incident is');
select matches(mend.incident(test.theirs()) ->> 'summary', 'of the same cause, is open', 'which its summary says');
select is(
    mend.actions(incident_id => test.theirs()), '{acknowledge,redrive,resolve,cancel}',
    'and it can still be acknowledged'
);
select is(
    test.answer('north', $$select mend.incident(test.theirs()) #>> '{chief,state}'$$), 'acknowledged',
    'but not for a tenant'
);

select is(test.answer('north', $$select mend.actions(queue => 'mail')$$), '["pause"]', 'a site''s operator can pause');
select is(test.answer('north', $$select p::text from mend.pausable('mail') p$$), '(acme,north)', 'their own site');
select is(
    test.answer('north', 'select mend.redrive(incident_id => test.theirs(), all_orgs => true)'), '2',
    'and retry their part of a cause'
);
select is(
    test.code('north', format('select mend.redrive(incident_id => %s, all_orgs => true)', :globex)), 'MN002',
    'named as theirs'
);

select mend.pause('mail', org => 'acme', site => 'south');
select is(
    (mend.preview('redrive', null, test.theirs(), true)).paused, 1::bigint, 'a preview counts what a pause would hold'
);
select is(mend.incident(test.theirs()) -> 'is_paused', 'true', 'and the incident tells of the pause');
select is(
    test.answer('north', $$select mend.incident(test.theirs()) -> 'is_paused'$$), 'false', 'only to those whom it holds'
);

select mend.redrive(incident_id => test.theirs(), all_orgs => true, canary => 1);
select format('mend.redrive_progress(''{%s}'')', redrive_id) as progress from mend.redrives \gset
select isnt(
    test.answer('north', $$select mend.incident(test.theirs()) -> 'redrives'$$), '[]', 'a wider redrive is found'
);
select is(test.answer('north', 'select tasks from ' || :'progress'), '2', 'and a site follows its own tasks in it');
select is(test.answer('east', 'select count(*) from ' || :'progress'), '0', 'another sees nothing');
select mend.cancel_redrive(redrive_id) from mend.redrives;
select cmp_ok(
    test.answer('north', 'select coalesce(sum(tasks), 0) from ' || :'progress')::integer, '<=', 1,
    'what it withheld of others is not counted'
);

select results_eq('select * from ' || :'progress', 'table mend.redrives', 'a whole one is as in the view');

select mend.resolve(array[test.id('n1'), test.id('n2'), test.id('s')]);
select is(
    array[mend.incident(test.theirs()) ->> 'state', mend.incident(test.theirs()) #>> '{chief,incident_id}'],
    array['closed', :'globex'],
    'a closed incident points to one that is still open'
);

select * from finish();
rollback;
