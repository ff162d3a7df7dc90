-- What the poller deletes, and what it never does.
begin;
select no_plan();

select test.queue('q'), mend.set_retention('q', '1 day', org => 'brief');
select
    test.bury('q', 'dead'),
    test.bury('q', 'closed', 'other'),
    test.bury('q', 'brief', org => 'brief'),
    test.work('mend.alerts');
select mend.redrive(array[test.id('closed')]), test.work('q'), mend.report_success('q', 'brief', 'brief');

select test.poll('1 day');
select is(
    array(select key from mend.tasks where queue = 'q' order by key), '{closed,dead}',
    'an org can keep closed tasks for less'
);
select test.poll('29 days');
select is(
    array(select key from mend.tasks where payload ->> 'kind' is distinct from 'incident_closed'), '{dead}',
    'than the default of 30 days'
);
select results_eq(
    'select (select count(*) from mend.failures), (select count(*) from mend.incidents),
        (select count(*) from mend._redriven)',
    'values (1::bigint, 1::bigint, 0::bigint)', 'their history goes with them'
);

select mend.set_retention('q', failures => '1 hour'), mend.report_failure('q', 'k', 'x'), mend.report_success('q', 'k');
select test.poll('1 hour');
select is(
    array(select task_id from mend.failures), array[test.id('dead')],
    'failures can go sooner, but never an open task''s'
);

select test.poll('10 years');
select is(test.state('dead'), 'dead', 'a dead letter is kept for ever');
select mend.set_retention('q', dead_letters => '90 days'), test.poll();
select is(test.state('dead'), 'wontfix', 'unless the user asks');
select is(
    (select task_ids from mend.audit where action = 'expire_dead_letters'), array[test.id('dead')],
    'which is audited'
);

select mend.unset_retention('q'), count(*) from mend.enqueue_many('q', array_fill('1'::jsonb, '{10}'));
select test.work('q'), test.advance('30 days');
select is((select tasks from mend.poll(4) where action = 'pruned'), 4::bigint, 'pruning is bounded');

select
    test.stories(1),
    mend.set_retention('stories', '0', runs => '1 hour'),
    mend.log_run_stats('rss', mend.now(), mend.now(), 'success');
select
    mend.start_run('stories'),
    test.items(),
    test.complete('1', 1),
    mend.finish_run(test.run()),
    test.poll('2 hours');
select is(array(select job from mend.run_stats), '{rss}', 'runs have a retention of their own');
select is(test.items(run => mend.start_run('stories')), '{}', 'a swept row''s cooldown outlasts its task');
select mend.finish_run(test.run());
select test.poll('400 days');
select is_empty('select from mend.run_stats', 'and logged runs go after 400 days');

select * from finish();
rollback;
