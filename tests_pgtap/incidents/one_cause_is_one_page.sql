-- What a page says, and who gets how many.
begin;
select no_plan();

select test.queue('hooks'), mend.set_escalation('hooks', '{ann,bob}');
select mend.set_escalation('hooks', '{acme_desk}', org => 'acme');

create function test.break(org text) returns void
language sql as $$
    select mend.report_failure('hooks', org, '''signing_secret_id''', 'KeyError', class => 'permanent', org => org);
$$;

select test.break('org' || n) from generate_series(1, 40) as n;
select is(
    test.pages(),
    array[format(
        e'ann: hooks: Incident %s is open: KeyError: ''signing_secret_id''\n'
        '40 tasks in 40 orgs, failing since 2030-01-01 00:00 UTC.\n'
        'Tried: 1 attempt (permanent).\n'
        'Next: no more tries until someone redrives. Unless acknowledged, it goes to bob in 4 h.\n'
        'pg-mend incident %1$s', test.incident() - 39
    )],
    'one bug in forty orgs is one page, which says what, how many, since when, what comes next and what to run'
);

select test.break('org41');
select is(test.pages(), '{}', 'the next org that it reaches gets no page');
select test.break('acme');
select matches(
    array_to_string(test.pages(), '|'), e'^acme_desk: [^|]*\n1 task in org acme, [^|]*$',
    'an org''s own readers get a page of their own, which counts only theirs'
);

select test.poll('4 hours');
select matches(
    array_to_string(test.pages(), '|'), '^bob: [^|]*is escalated to bob[^|]*$', 'the next target gets one page too'
);

select mend.acknowledge(test.incident() - 1, all_orgs => true);
select is(
    (select count(*) from mend.incidents where acknowledged_at is not null), 42::bigint,
    'one call acknowledges the cause everywhere'
);
select is(mend.redrive(incident_id => test.incident(), all_orgs => true), 42, 'and one redrives it');
select throws_ok(
    $$select mend.redrive(queue => 'hooks', all_orgs => true)$$, '22023', null, 'all_orgs needs an incident'
);

select test.queue('wide'), test.bury('wide', 'first', org => 'a'), test.pages();
select mend.acknowledge(test.incident(), all_orgs => true), test.bury('wide', 'second', org => 'b');
select is(test.pages(), '{}', 'a second org gets no page');
select is(
    (select state from mend.incidents where incident_id = test.incident()), 'acknowledged', 'and is acknowledged too'
);
select mend.resolve(array[test.id('first')]), test.poll();
select matches(
    array_to_string(test.pages(), '|'), '^[^|]*is still open[^|]*$',
    'until the incident that was paged closes without it'
);
select test.bury('wide', 'third', org => 'c'), test.pages();
select test.bury('wide', 'k' || n, org => 'org' || n % 5) from generate_series(1, 20) as n;
select matches(array_to_string(test.pages(), '|'), e'^[^|]*\n22 tasks in 7 orgs[^|]*$', 'a tenfold spread is paged');
select mend.drop_queue('wide', force => true), test.pages();

select test.queue('late'), test.bury('late', 'k');
select mend.resolve(incident_id => test.incident());
select is(test.pages(), '{}', 'nobody is paged about an incident that closed while the notifier was down');

select test.queue('quiet'), mend.set_escalation('quiet', '{}'), test.bury('quiet', 'hush'), test.poll('1 hour');
select is(test.pages(), '{}', 'an empty escalation policy pages nobody');
select is((select count(*) from mend.incidents where queue = 'quiet'), 1::bigint, 'but the incident is there');
select throws_ok($$select mend.escalate(test.incident())$$, 'MN003', null, 'and has nowhere to climb');
select mend.set_escalation('quiet', '{a,b,c}'), test.poll();
select matches((test.pages())[1], '^a: quiet: Incident \d+ is open', 'until the queue gets a target');

select mend.escalate(test.incident()), test.pages();
select mend.set_escalation('quiet', '{x,y}'), test.poll('4 hours');
select matches((test.pages())[1], '^x: ', 'a policy of other targets starts from its first');
select test.poll('4 hours');
select matches((test.pages())[1], '^y: ', 'to its top');

select test.pages();
select test.queue('many ' || n), test.bury('many ' || n, 'k', 'no such template') from generate_series(1, 25) as n;
select is(
    (select count(*) from mend.claim_alerts(digest_above => 1000) where body like '%no such template%'), 25::bigint,
    'each page that is not in a digest names its error, however many there are'
);

select * from finish();
rollback;
