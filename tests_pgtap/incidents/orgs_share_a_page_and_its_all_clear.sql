-- One cause is one page and one all-clear, and a tenant learns nothing of the others from either.
begin;
select no_plan();
\ir ../access/tenants.psql

create function test.sent() returns text language sql as $$
    select array_to_string(test.pages(), '|');
$$;

select test.queue('q'), test.bury('q', o, org => o) from unnest('{a,b,c}'::text[]) as o;
select is(cardinality(test.pages()), 1, 'three orgs share a page');
select mend.resolve(array[test.id('a')]);
select matches(
    test.sent(), e'^[^|]*is still open: boom\n2 tasks in 2 orgs[^|]*$',
    'when the incident that it named closes, the rest get a page, and there is no all-clear'
);
select mend.acknowledge(test.incident()), mend.resolve(array[test.id('b')]), test.poll();
select is(test.sent(), '', 'unless they are acknowledged');
select mend.resolve(array[test.id('c')]), test.poll();
select matches(test.sent(), '^owner: q: Incident \d+ is closed: boom$', 'the last to close brings one all-clear');
select is(
    (select count(distinct mend.page_key(task_id)) from mend.tasks where queue = 'mend.alerts'), 1::bigint,
    'and all of it had one key'
);

select test.queue('api'), mend.set_breaker('api', per => 'org'), mend.set_escalation('api', '{desk}', org => 'own');
select mend.report_failure('api', n::text, 'HTTP 503', org => 'c' || n % 100) from generate_series(1, 500) as n;
select matches(
    test.sent(), e'^owner: api: Breaker api is open[^|]*HTTP 503\nIt affects 100 orgs.[^|]*$',
    'an outage of 100 orgs is one page, which names the error'
);
select mend.force_breaker('api', 'auto');
select matches(test.sent(), '^owner: api: Breaker api is closed again[^|]*$', 'and one all-clear');
select mend.drop_queue('api', force => true);

select test.queue('shared'), mend.set_escalation('shared', stalled_after => '1 hour', org => o)
from unnest('{acme,globex,initech}'::text[]) as o;
select mend.set_escalation('shared', '{desk}', org => 'initech');
select mend.enqueue('shared', org => o) from unnest('{acme,globex,initech}'::text[]) as o;
select test.poll('1 hour');
select doesnt_match(
    test.answer('globex_admin', $$select string_agg(body, '|') from mend.claim_alerts()$$), 'orgs|acme|^$',
    'a tenant''s own notifier hears of no other org'
);
select results_eq(
    $$ select org, body ~ 'It affects 2 orgs', cardinality(task_ids) from mend.claim_alerts() order by org $$,
    $$ values ('initech', false, 1), (null, true, 2) $$, 'stalls share a page too, but for an org with its own targets'
);

select mend.enqueue('mend.alerts', jsonb_build_object('kind', 'stall_cleared', 'page_key', mend.page_key(task_id)))
from mend.tasks
where queue = 'mend.alerts' and org = 'acme';
select is(test.sent(), '', 'an alert that only claims a key is not sent under it');

select * from finish();
rollback;
