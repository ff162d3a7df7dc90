-- On a shared queue, a tenant sees only their own failures, and gets statements that they may apply.
begin;
select no_plan();
\ir ../access/tenants.psql
\ir world.psql

select test.queue('shared'), test.login('north_viewer', 'viewer', 'acme', 'north');
select mend.grant_access('acme_admin', 'viewer', 'acme', 'north');
select test.add('shared', 20, 'secret', org => 'acme'), test.add('shared', 5, org => 'acme');
select test.add('shared', 1, 'boom', org => 'globex'), test.play('shared', '1 hour');

select is(test.answer('globex_admin', 'select message from mend.causes()'), 'boom', 'globex sees its own cause');
select test.poll();
select is(test.answer('globex_admin', 'select message from mend.causes()'), 'boom', 'also once it is saved');
select is(test.answer('globex_admin', 'select * from mend.advise()'), null, 'and has no advice from acme''s');
select is(test.answer('north_viewer', 'select * from mend.causes(), mend.advise()'), null, 'nor has one site');
select is(test.answer('acme_admin', 'select count(*) from mend.advise()'), '1', 'acme has its advice, once');

select test.act('acme_admin', $$select test.take_advice('shared')$$);
select is(mend.classify('secret', queue => 'shared', org => 'acme'), 'permanent', 'and can take it');
select is(mend.classify('secret', queue => 'shared', org => 'globex'), 'unknown', 'for acme alone');
select is(test.answer('acme_admin', 'select * from mend.advise()'), null, 'which ends it');
select is(test.findings('shared'), '{}', 'for the queue''s owner too');

select test.queue('slow', delay => '0'), test.add('slow', 10, org => 'acme');
select test.claim('slow'), test.poll('6 min');
select test.claim('slow') from generate_series(1, 10);
select test.poll('6 min');
select is(
    test.answer('acme_admin', $$select statement is null, evidence like '%is shared%' from mend.advise('slow')$$),
    'true true', 'the lease of a shared queue is not a tenant''s to set'
);

select * from finish();
rollback;
