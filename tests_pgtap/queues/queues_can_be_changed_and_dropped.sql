-- create_queue is repeatable, and drop_queue removes what it made.
begin;
select no_plan();

select mend.create_queue('q', owner => 'ops', lease => '1 min');
select mend.create_queue('q', deadline => '1 hour');
select results_eq(
    $$ select owner, lease, deadline from mend.queues where queue = 'q' $$,
    $$ values ('ops', interval '1 min', interval '1 hour') $$, 'a repeat changes only what it names'
);
select mend.create_queue('q', reset => '{lease,owner}');
select results_eq(
    $$ select owner, lease from mend.queues where queue = 'q' $$,
    $$ values (null, interval '5 min') $$, 'reset restores defaults'
);

select throws_ok($$ select mend.create_queue(null) $$, '22023', null, 'a queue needs a name');
select throws_ok($$ select mend.create_queue('mend.x') $$, '22023', null, 'that is not reserved');
select throws_ok($$ select mend.create_queue('q', lease => '0') $$, '22023', null, 'a lease must last');
select throws_ok($$ select mend.create_queue('q', org => 'a') $$, 'MN003', null, 'a queue cannot move to an org');
select throws_ok(
    $$ select mend.create_queue('q', handler => 'nope') $$, '22023', $$bad handler: 'nope'$$,
    'a handler must exist'
);

select mend.create_queue('ours', org => 'a');
select mend.enqueue('ours', key => 'k');
select is((test.task('k')).org, 'a', 'tasks belong to their queue''s org');
select throws_ok($$ select mend.enqueue('ours', org => 'b') $$, '22023', null, 'and to no other');

select matches(mend.channel('q'), '^mend_[0-9a-f]{32}$', 'a queue''s channel cannot be guessed');
select is(mend.channel('q'), mend.channel('q'), 'and stays the same');
select lives_ok($$ select mend.enqueue('q') $$, 'enqueueing notifies it');
select mend.create_queue('q', notify => false);
select is(mend.channel('q'), null, 'unless that is switched off');

select mend.set_breaker('q'), mend.set_compensation('ours', 's', 'q'), test.bury('q', 'dead');
select is(array(select kind from mend.settings order by kind), '{breaker,compensation}', 'settings lists what was set');
select throws_ok(
    $$ select mend.drop_queue('q', true) $$, 'MN003', null, 'a queue that another needs cannot be dropped'
);
select mend.unset_compensation('ours', 's');
select throws_ok($$ select mend.drop_queue('q') $$, 'MN003', $$queue 'q' has open tasks$$, 'nor one with open tasks');
select is(mend.drop_queue('q', force => true), true, 'unless forced');
select is_empty(
    'select 1 from mend._failure union select 1 from mend._incident union select 1 from mend._breaker',
    'nothing is left'
);
select is(mend.drop_queue('q'), false, 'and dropping it again is harmless');

select test.queue('doubtful'), mend.enqueue('doubtful', key => 'd'), test.claim('doubtful');
select test.begin_step('d', 'charge'), test.fail('d', 'HTTP 500'), mend.cancel(test.id('d')), test.poll('1 hour');
select throws_like($$ select mend.drop_queue('doubtful') $$, '%has open tasks', 'a step in doubt is open work');
select is(mend.drop_queue('doubtful', force => true), true, 'which can be forced too');

select * from finish();
rollback;
