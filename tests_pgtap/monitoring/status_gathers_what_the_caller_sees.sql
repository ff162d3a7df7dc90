-- mend.status, and mend.require_queue for those who read the views instead.
begin;
select no_plan();
\ir ../access/tenants.psql

select is(
    mend.status() - '{summary,health}'::text[],
    '{"queues": [], "breakers": [], "failing": [], "holds": [], "incidents": [], "causes": [], "watches": []}',
    'with no queue, each list is empty'
);
select is(mend.status() #> '{summary,dead}', '0', 'and each count is zero');

select test.queue(q) from unnest('{broken,free,limited,paused}'::text[]) as q;
select test.outbox(), test.bury('free', 'a', org => 'acme'), test.bury('limited', 'g', org => 'globex');
select mend.pause('paused'), mend.set_breaker('broken', 'send', 'smtp'), mend.force_breaker('smtp', 'open');
select mend.set_limit('limited', concurrency => 1), mend.enqueue_many('limited', '{1,2}');
select test.advance('7 min'), test.claim('limited');

select results_eq(
    $$select q ->> 'queue', q ->> 'held_by' from jsonb_array_elements(mend.status() -> 'queues') q$$,
    $$values ('broken', 'breaker'), ('free', null), ('limited', 'limit'), ('outbox', null), ('paused', 'pause')$$,
    'each queue says what holds it, and a pause or an open breaker holds even an empty one'
);
select is(mend.status() -> 'holds', (select jsonb_agg(h) from mend.holds() as h), 'the holds are mend.holds');
select is(mend.status() -> 'summary', (select to_jsonb(s) from mend.summary() as s), 'the summary is mend.summary');
select is(mend.status() #> '{summary,by_target}', '{"owner": 2}', 'added up over the queues');
select is(mend.status('free') #> '{queues,0,failures}', '[0,0,0,0,0,0,0,0,0,0,1,0]', 'failures are in 12 buckets');
select is(mend.status('free', '12 min') #> '{queues,0,failures}', '[0,0,0,0,1,0,0,0,0,0,0,0]', 'of the period');
select is(mend.status('free') #> '{queues,0,lease}', '300', 'a duration is in seconds');
select is(jsonb_path_query_array(mend.status(), '$.watches[*].queue'), '["outbox"]', 'watched tables are listed');
select is(
    jsonb_path_query_array(mend.status('free'), '$.*[*].queue'), '["free", "free", "free"]',
    'one queue''s status has only that queue, its incident and its cause'
);

select is(
    test.answer('acme_admin', $$
        select s #>> '{summary,dead}', jsonb_path_query_array(s, '$.incidents[*].org')::text from mend.status() s$$),
    '1 ["acme"]', 'a tenant sees their own tasks and incidents'
);
select mend.resolve(array[test.id('a')]);
select is(mend.status('free') -> 'incidents', '[]', 'a closed incident is left out');

select is(test.code('acme_admin', $$select mend.require_queue('free')$$), 'ok', 'a tenant may name a shared queue');
select matches(
    test.answer('acme_admin', $$select mend.require_queue('fre')$$), '^MN002 .*Nearest queues: .*''free''',
    'and a typo is refused, with the nearest names'
);

select * from finish();
rollback;
