begin;
select no_plan();

select test.queue('q', '1 min'), mend.set_limit('q', concurrency => 2);
select count(mend.enqueue('q', key => n::text)) from generate_series(1, 9) as n;
select is(test.claim('q') || test.claim('q'), '{1,2}', 'two at once, across claims');
select is(
    (select detail from mend.explain(test.id('3')) where event = 'held'),
    'limit: q allows 2 at once. The next may start when one ends.', 'explain says why the third waits'
);
select test.complete('1'), test.fail('2');
select is(test.claim('q'), '{3,4}', 'a success or a failure frees a slot');
select mend.decline(test.id('3'), test.token(test.id('3')));
select mend.defer(test.id('4'), test.token(test.id('4')), '1 hour');
select is(test.claim('q'), '{5,6}', 'so does a decline or a defer');
select test.advance('5 min');
select is(test.claim('q'), '{7,8}', 'and a lease that runs out, with no poller');
select is((test.task('9')).failures, 0, 'waiting has spent nothing');
select mend.set_limit('q', concurrency => 3);
select is(test.claim('q'), '{9}', 'a limit can be raised');
select ok(mend.unset_limit('q') and not mend.unset_limit('q'), 'or removed, once');
select is(test.claim('q'), '{2}', 'which lets the rest go');

select test.jobs();
select mend.attach('jobs', 'jobs'), mend.set_limit('jobs', concurrency => 4);
update jobs set status = 'failed';
select is(test.poll('2 min') -> 'requeued', '4', 'rows are requeued within it');
select is(test.poll() -> 'requeued', null, 'and keep their slots');
update jobs set status = 'completed' where id = (select min(id) from jobs where status = 'pending');
select is(test.poll() -> 'requeued', '1', 'until they have an outcome');

select test.stories(9), mend.set_limit('stories', concurrency => 3), mend.start_run('stories');
select is(test.items() || test.items(), '{1,2,3}', 'a run gets no more');
select test.complete('2');
select is(test.items(), '{4}', 'until one has ended');

select * from finish();
rollback;
