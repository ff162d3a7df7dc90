-- A redrive that lets a few go first, or a few a minute.
begin;
select no_plan();

select test.queue('q'), mend.set_escalation('q', '{a,b}');
select test.bury('q', n::text) from generate_series(1, 9) as n;

select is(mend.redrive(queue => 'q', canary => 2), 9, 'a canary redrive takes on all');
select is(test.claim('q'), '{1,2}', 'but lets only the canaries go');
select is(mend.redrive(queue => 'q'), 0, 'and no other redrive takes the rest');
select test.complete('1'), test.fail('2'), test.poll('1 hour');
select results_eq(
    'select state, tasks, released, succeeded, failed from mend.redrives',
    $$ values ('halted', 9::bigint, 2::bigint, 1::bigint, 1::bigint) $$, 'if one fails it halts'
);
select is((select dead from mend.summary()), 7::bigint, 'and the rest stay dead');
select test.work('q');

select mend.redrive(queue => 'q', canary => 1, per_minute => 2), mend.cancel(test.id('3')), test.poll();
select is(test.claim('q'), '{4}', 'a canary that is cancelled is replaced');
select test.complete('4');
select is(test.poll('30 s'), '{}', 'the canaries count toward the rate');
select is(test.poll('30 s'), '{"redriven": 2}', 'once they succeed the rest follow, at the rate');
select is(test.poll('5 hours'), '{"redriven": 2}', 'which does not pile up, while the incident does not climb');
select is(mend.cancel_redrive((select max(redrive_id) from mend.redrives)), 1, 'a redrive can be stopped');
select is(test.poll('1 min'), '{"escalated": 1}', 'and what it leaves dead needs a person again');
select is(mend.cancel_redrive((select max(redrive_id) from mend.redrives)), 0, 'stopping it twice is harmless');
select throws_ok($$ select mend.redrive(queue => 'q', canary => 0) $$, '22023', null, 'a canary is at least one');

select test.queue('paced');
select test.bury('paced', 'paced ' || n, org => case when n <= 20 then 'a' else 'b' end)
from generate_series(1, 40) as n;
select mend.redrive(queue => 'paced', per_minute => 2), mend.pause('paced');
select count(test.poll('1 min')) from generate_series(1, 10);
select mend.resume('paced'), test.poll();
select is(cardinality(test.claim('paced')), 4, 'a pause lets no releases pile up');
select mend.pause('paced', org => 'a');
select count(test.poll('1 min')) from generate_series(1, 2);
select mend.resume('paced', org => 'a');
select is(test.claim('paced'), '{paced 21,paced 22,paced 23,paced 24}', 'nor does an org''s, while the others go on');

select test.queue('steps'), mend.enqueue('steps', key => 'step 1'), test.claim('steps');
select test.checkpoint('step 1', 'first'), test.fail('step 1', class => 'permanent');
select test.bury('steps', 'step ' || n) from generate_series(2, 3) as n;
select mend.redrive(queue => 'steps', canary => 1), test.claim('steps'), test.poll();
select is(test.claim('steps'), '{}', 'a step that a canary saved before is no answer');
select test.checkpoint('step 1', 'second'), test.poll();
select is(test.claim('steps'), '{step 2,step 3}', 'but a new one is');

select test.queue('silent');
select test.bury('silent', 'silent ' || n) from generate_series(1, 3) as n;
select mend.redrive(queue => 'silent', canary => 1);
select count(*) from mend.claim('silent', lease => '1 day');
select test.poll('29 min');
select is(test.claim('silent'), '{}', 'a canary has half an hour to answer');
select test.poll('1 min');
select is(test.claim('silent'), '{silent 2}', 'and is then replaced');

select * from finish();
rollback;
