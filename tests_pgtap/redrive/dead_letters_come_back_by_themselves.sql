-- set_auto_redrive: a canary each hour, and never obsolete work.
begin;
select no_plan();

select test.queue('q'), mend.set_auto_redrive('q'), mend.set_escalation('q', '{ann}');
select test.bury('q', 'old'), test.advance('71 hours');
select test.bury('q', n::text) from generate_series(1, 4) as n;
select test.pages(), mend.acknowledge(test.incident());

select test.poll('2 hours');
select is(test.claim('q'), '{1}', 'one canary goes, and not the task that first failed three days ago');
select test.fail('1', 'something else', 'permanent'), test.poll();
select is(test.pages(), '{}', 'its failure alerts nobody, even with another cause');
select test.poll('59 min');
select is(test.claim('q'), '{}', 'the next waits for its hour');
select test.poll('1 min');
select is(test.claim('q'), '{2}', 'and is another task');
select test.complete('2'), test.poll();
select set_eq($$select unnest(test.claim('q'))$$, '{1,3,4}'::text[], 'once one succeeds, the rest follow');
select is(test.state('old'), 'dead', 'but for the obsolete one');

select test.order('undone'), mend.set_auto_redrive('orders');
select test.fail('undone', class => 'permanent'), test.work('undo'), test.work('undo');
select mend.set_policy('orders', max_age => '1 min'), mend.enqueue('orders', key => 'stale'), test.claim('orders');
select test.fail('stale', 'other'), test.poll('5 min'), test.poll('2 hours');
select results_eq(
    $$select test.state('undone'), test.state('stale')$$, $$values ('dead', 'dead')$$,
    'a task that was compensated, or went stale, stays dead'
);

select test.queue('off'), mend.set_auto_redrive('off', every => '1 min', canary => 2), test.bury('off', 'k');
select is(mend.unset_auto_redrive('off'), true, 'it can be switched off');
select test.poll('1 hour');
select is(test.state('k'), 'dead', 'and then nothing comes back');
select throws_ok($$select mend.set_auto_redrive('off', canary => 0)$$, '22023', null, 'a canary is at least one');

select test.queue('idle'), mend.set_auto_redrive('idle'), mend.set_escalation('idle', '{ann,bob}', '2 hours');
select test.bury('idle', 'idle' || n) from generate_series(1, 3) as n;
select test.poll('1 hour'), test.poll('1 hour');
select is(
    (select target from mend.incidents where queue = 'idle'), 'bob', 'a canary that is out holds back no escalation'
);
select mend.unset_auto_redrive('idle'), test.work('idle'), test.poll();
select is(test.claim('idle'), '{}', 'switching it off stops the one under way');

select test.queue('brief'), mend.set_policy('brief', max_age => '10 min'), mend.set_auto_redrive('brief');
select test.bury('brief', 'brief'), test.poll('1 hour');
select is(test.state('brief'), 'dead', 'work that is past a short max_age is obsolete');

select test.queue('kept'), mend.set_retention('kept', dead_letters => '1 hour');
select test.bury('kept', 'kept' || n) from generate_series(1, 9) as n;
select test.advance('59 min'), mend.redrive(queue => 'kept', per_minute => 1), test.poll('2 min');
select is(
    (select count(*) from mend.tasks where state = 'wontfix'), 0::bigint,
    'retention spares the dead letters that a redrive has yet to release'
);
select throws_ok(
    $$select mend.redrive(queue => 'kept', class => 'permanant')$$, '22023', null, 'a mistyped class is refused'
);

select * from finish();
rollback;
