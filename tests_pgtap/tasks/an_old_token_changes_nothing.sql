-- Only the current lease token can report on a task, and the watchdog expires a lease that has run out.
begin;
select no_plan();

select test.queue('q'), mend.enqueue('q', key => 'k');
create temp table old as select * from mend.claim('q', worker => 'w', lease => '1 min');

select test.advance('50 s');
select
    is(
        mend.heartbeat(task_id, token), mend.now() + '1 min', 'a heartbeat renews the lease that was claimed'
    )
from old;
select mend.create_queue('q', lease => '1 s');
select is(test.poll('59 s'), '{}', 'which a change to the queue does not move');
select is(test.poll('1 s'), '{"expired": 1}', 'when it runs out');
select results_eq('select attempt, class from mend.failures', $$ values (1, 'timeout') $$, 'that is a failed attempt');

select test.advance('2 min');
select is((select attempt from mend.claim('q', worker => 'w')), 2, 'a worker of the same name gets the task');
select throws_ok(format(call, task_id, token), 'MN001', null, split_part(call, '(', 1) || ' refuses the old token')
from
    old,
    unnest(array[
        'select mend.complete(%s, %s)', $$select mend.fail(%s, %s, 'x')$$, 'select mend.heartbeat(%s, %s)',
        $$select mend.defer(%s, %s, '1 s')$$, $$select mend.checkpoint(%s, %s, 's')$$,
        $$select mend.begin_step(%s, %s, 's')$$
    ]) as call;
select throws_ok($$ select mend.complete(test.id('k'), null) $$, 'MN001', null, 'and no token at all');
select throws_ok('select mend.complete(-1, 1)', 'MN002', null, 'a task that does not exist is another error');

select
    test.advance('1 s'),
    test.claim('q'),
    test.advance('4 min'),
    test.claim('q'),
    test.advance('1 s'),
    test.claim('q');
select is(test.state('k'), 'dead', 'three expired leases make a dead letter, with no poller');
select mend.redrive(queue => 'q'), test.claim('q');
select
    throws_ok(
        format('select mend.complete(%s, %s)', task_id, token), 'MN001', null, 'a redrive revives no token'
    )
from old;

do $$
declare
    id constant bigint := test.id('k');
begin
    for n in 1 .. 400 loop
        perform mend.defer(id, test.token(id), '0'), test.claim('q');
    end loop;
end;
$$;
select results_eq(
    $$ select attempt, retry_at - mend.now() from test.fail('k') $$,
    $$ values (1, interval '2 min') $$, 'deferring is not failing'
);

select * from finish();
rollback;
