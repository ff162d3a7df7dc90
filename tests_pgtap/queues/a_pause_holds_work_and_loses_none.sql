-- Nothing starts while paused, failures are still recorded, and max_age starts afresh at resume.
begin;
select no_plan();

select test.jobs();
select mend.attach('jobs', 'jobs'), test.queue('q');
select mend.enqueue('q', key => 'fresh'), mend.report_failure('q', 'retry', 'boom');
select mend.pause('q', 'deploy'), mend.pause('jobs');
update jobs set status = 'failed' where id = 1;

select is(test.state('1'), 'waiting', 'a failure is recorded while paused');
select test.poll('10 days');
select is(test.claim('q'), '{}', 'nothing is claimed');
select is(test.status(1), 'failed', 'or requeued');
select is(test.state('1') || test.state('retry'), 'waitingwaiting', 'or given up on');

select mend.resume('q'), mend.resume('jobs'), test.poll();
select is(test.claim('q'), '{fresh,retry}', 'after resume, claims go on');
select is(test.status(1), 'pending', 'and so do requeues');
select is((test.fail('retry')).state, 'waiting', 'a task that fails again has its age counted afresh');

select mend.enqueue('q', key => o, org => o) from unnest('{a,b}'::text[]) as o;
select mend.pause('q', org => 'a');
select is(test.claim('q'), '{b}', 'a pause for one org holds no other');
select is(
    (select reason from mend.audit where action = 'pause' order by audit_id limit 1), 'deploy',
    'the reason is audited'
);

select * from finish();
rollback;
