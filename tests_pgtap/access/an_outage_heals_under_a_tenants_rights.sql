-- The page of an outage, and the default automatic redrive under a tenant's own rights.
begin;
select no_plan();
\ir tenants.psql
\ir ../redrive/outage.psql

select test.queue('out'), mend.set_escalation('out', '{ann}');
select pg_temp.add('out', 10, '{acme,globex}'), pg_temp.exhaust('out');
select matches(
    test.answer('acme_admin', $$select body from mend.claim_alerts()$$),
    'Next: one task is tried again automatically in 5 min, and the rest follow if it succeeds',
    'a page says what is being done, whoever delivers it'
);
select test.advance('5 min'), test.act('acme_admin', 'select count(*) from mend.poll()');
select results_eq(
    $$select org from mend.claim('out', 9)$$, $$values ('acme')$$, 'a tenant''s poller heals only that tenant'
);

select test.advance('20 min'), test.act('acme_admin', 'select count(*) from mend.poll()');
select is(mend.check_poller(), false, 'so it does not count as a poller of all orgs');
select matches(array_to_string(test.pages(), ' '), 'mend.poll is not running', 'whose absence is paged');

select * from finish();
rollback;
