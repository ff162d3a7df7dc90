-- `send`, `send#2` and so on each run and are each undone, and every step has a key of its own.
begin;
select no_plan();

select test.queue('q', '1 s'), test.queue('undo'), test.queue('undo third');
select mend.set_compensation('q', 'send', 'undo'), mend.set_compensation('q', 'send#3', 'undo third');
select mend.set_policy('q', step => 'send', delay => '7 s'), mend.set_policy('q', step => 'send#3', delay => '9 s');
select mend.enqueue('q', '"lamp"', 'k') as id, mend.enqueue('q', run_at => '2999-01-01') as other \gset
select mend.idempotency_key(:id, 'send') as first_key, mend.idempotency_key(:id, 'ship') as ship_key \gset

select is(
    (
        select count(distinct mend.idempotency_key(t, s)::uuid)
        from unnest(array[:id, :other]) as t, unnest('{send,send#2}'::text[]) as s
    ), 4::bigint, 'each task and step has its own key'
);
set local timezone = 'Asia/Tokyo';
select is(mend.idempotency_key(:id, 'send'), :'first_key', 'in every session');

select test.claim('q'), test.checkpoint('k', 'send', '1'), test.begin_step('k', 'send#2'), test.fail('k');
select is(test.wait('k'), '7 s', 'a repeat has the policy of its name');
select is((select step from mend.failures), 'send#2', 'and the history says which it was');
select test.advance('7 s'), test.claim('q'), test.checkpoint('k', 'send#2', '2');
select test.begin_step('k', 'send#3'), test.fail('k');
select is(test.wait('k'), '9 s', 'unless it has its own');
select is(mend.idempotency_key(:id, 'send'), :'first_key', 'a retry has the same key');

select test.advance('9 s'), test.claim('q'), test.checkpoint('k', 'send#3', '3'), test.fail('k', class => 'permanent');
select is(test.work('undo third') -> 'result', '3', 'the last is undone first, in its own queue if it has one');
select is(test.work('undo') -> 'result', '2', 'then the second');
select is(test.work('undo') -> 'result', '1', 'then the first');
select mend.redrive(array[:id]), test.claim('q');
select isnt(mend.idempotency_key(:id, 'send'), :'first_key', 'a step that was undone has a new key');
select is(mend.idempotency_key(:id, 'ship'), :'ship_key', 'and any other keeps its own');

select mend.set_policy('q', max_attempts => 1), test.checkpoint('k', 'send'), test.fail('k');
select mend.redrive(array[:id], payload => '"desk"'), test.claim('q');
select test.checkpoint('k', 'send#2'), test.fail('k', class => 'permanent');
select is(test.work('undo') ->> 'payload', 'desk', 'an undo gets the payload that its step ran with');
select is(test.work('undo') ->> 'payload', 'lamp', 'also if that has been replaced');

select test.queue('gated'), mend.set_limit('gated', step => 'send', rate => 2, period => '1 min');
select mend.enqueue('gated', key => 'g'), test.claim('gated');
select is(
    array(select test.begin_step('g', s) from unnest('{send,send,send#2,send#3}'::text[]) as s),
    '{run,run,run,wait}'::text[], 'each repeat is one start under the limit of its name'
);

select test.queue('broken'), mend.set_breaker('broken', step => 'send', failures => 2);
select mend.enqueue('broken', key => 'b' || n) from generate_series(1, 3) as n;
select test.claim('broken');
select test.begin_step('b' || n, 'send#' || n + 1), test.fail('b' || n, '503') from generate_series(1, 2) as n;
select is(test.begin_step('b3', 'send#9'), 'wait', 'and counts toward its breaker, which then holds it');

select * from finish();
rollback;
