-- run_now changes when a waiting task is due, and nothing else.
begin;
select no_plan();

select test.queue('q', '1 hour');
select mend.enqueue('q', key => k) from unnest('{retry,running}'::text[]) as k;
select test.claim('q');
select test.fail('retry'), test.bury('q', 'dead'), mend.enqueue('q', key => 'due');
select test.advance('1 min');

select is(
    mend.run_now(array[test.id('retry'), test.id('running'), test.id('dead'), test.id('due')], 'fixed'), 1,
    'only a task that waits for a later time counts'
);
select is(array[test.state('running'), test.state('dead')], '{running,dead}', 'others are left alone');
select is(test.wait('due'), '-1 min', 'one that is due keeps its place');
select is((test.task('retry')).attempt, 1, 'no attempt is given back');
select results_eq(
    $$select task_ids, reason from mend.audit where action = 'run_now'$$,
    $$values (array[test.id('retry')], 'fixed')$$, 'the audit log names what changed'
);
select is(mend.run_now(array[test.id('retry')]), 0, 'it can be repeated');
select mend.pause('q');
select is(test.claim('q'), '{}', 'a pause still holds it');
select mend.resume('q');
select is(test.claim('q'), '{due,retry}', 'and then it runs');

select test.outbox();
select test.poll();
select test.give_up('{1}');
select test.poll();
select is(mend.run_now(array[test.id('1')]), 1, 'a row of a watched table');
select test.poll();
select is(test.given_up(), '{}', 'is requeued by the next poll');

select test.stories(1);
select mend.start_run('stories');
select test.items();
select test.fail('1');
select mend.finish_run(test.run());
select is(mend.run_now(array[test.id('1')]), 1, 'a row of a sweep');
select mend.start_run('stories');
select is(test.items(), '{1}', 'goes to the next run');

select is(mend.run_now('{}'), 0, 'no ids, no change');
select throws_ok('select mend.run_now(null)', '22023', null, 'ids are needed');
select throws_ok($$select mend.run_now('{-1}')$$, 'MN002', 'task -1 does not exist', 'and must exist');

select * from finish();
rollback;
