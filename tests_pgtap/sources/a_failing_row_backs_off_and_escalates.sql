-- The retry loop on an attached table, from the first failure to the last level of escalation.
begin;
select no_plan();

select test.jobs();
select mend.attach('jobs', 'jobs', error_column => 'error', title_column => 'title', owner_column => 'owner');
select mend.set_policy('jobs', jitter => 0), mend.set_escalation('jobs', '{tpm,council}');

update jobs set status = 'failed', error = 'boom', title = 'Import', owner = 'data' where id in (1, 2);
select is(test.poll('119 s'), '{}', 'nothing happens before the wait is over');
select test.advance('1 s');
select results_eq(
    'select * from mend.poll(dry_run => true)',
    $$ values ('requeued', 2::bigint) $$, 'a dry run says what is due'
);
select is(test.status(1), 'failed', 'and changes nothing');
select is(test.poll(), '{"requeued": 2}', 'the rows are requeued after 2 minutes');
select is(test.status(1), 'pending', 'to the retry status');
select is(test.poll(), '{}', 'once');

update jobs set status = case id when 1 then 'failed' else 'completed' end where id in (1, 2);
select is(test.state('2'), 'succeeded', 'a job that succeeds on its retry closes by itself');
select is(test.poll('239 s'), '{}', 'the second wait is longer');
select is(test.poll('1 s'), '{"requeued": 1}', '4 minutes');

update jobs set status = 'failed' where id = 1;
select results_eq(
    'select title, owner, message, attempt, max_attempts, escalation_level, escalation_label, state
        from mend.dashboard',
    $$ values ('Import', 'data', 'boom', 3, 3, 2, 'escalated_tpm', 'dead') $$,
    'the third failure goes to the first target'
);
select is(test.poll('4 hours'), '{"escalated": 1}', 'unacknowledged, it climbs');
select results_eq(
    'select escalation_level, target from mend.dead_letters', $$ values (3, 'council') $$, 'to the second'
);
select is(test.poll('40 hours'), '{}', 'and no further');
select results_eq(
    'select waiting, running, dead, escalated, succeeded, by_target from mend.summary()',
    $$ values (0::bigint, 0::bigint, 1::bigint, 1::bigint, 1::bigint, '{"council": 1}'::jsonb) $$, 'the summary agrees'
);

select is(mend.redrive(queue => 'jobs'), 1, 'a redrive');
select is(test.poll(), '{"requeued": 1}', 'requeues the row at the next poll');
select test.poll('3 days');
select is(test.state('1'), 'dead', 'and if it stays silent it is a dead letter again');

select * from finish();
rollback;
