-- A reopened task is a dead letter like any other: it has an incident, holds its key, and can be redriven.
begin;
select no_plan();

select test.queue('q'), test.bury('q', 'a'), test.bury('q', 'b'), test.pages();
select mend.resolve(array[test.id('a')]), mend.resolve(array[test.id('b')], status => 'wontfix'), test.pages();
select test.advance('1 hour');

select is(mend.reopen(array[test.id('a'), test.id('b')], 'a mistake'), 2, 'both kinds of closing are taken back');
select results_eq(
    $$select state, tasks from mend.incidents where closed_at is null$$, $$values ('open', 2::bigint)$$,
    'they are in one open incident'
);
select matches((test.pages())[1], '2 tasks', 'which is paged');
select is((select reason from mend.audit where action = 'reopen'), 'a mistake', 'the audit log has the reason');
select is(mend.reopen(array[test.id('a')]), 0, 'a repeat does nothing');
select throws_like($$select mend.enqueue('q', key => 'a')$$, '%is a dead letter%', 'the key is taken again');
select mend.redrive(queue => 'q'), test.work('q');
select is(array[test.state('a'), test.state('b')], '{succeeded,succeeded}', 'and they can be redriven');

select throws_like($$select mend.reopen(array[test.id('a')])$$, '%it is succeeded%', 'a success is not reopened');
select throws_ok($$select mend.reopen(null)$$, '22023', null, 'nor is nothing');

select test.bury('q', 'c'), test.bury('q', 'd');
create table closed as select array[test.id('c'), test.id('d')] as ids;
select mend.resolve(ids), mend.enqueue('q', key => 'd') from closed;
select throws_like(
    $$select mend.reopen(ids) from closed$$, '%its key has a newer task%', 'the same work is never open twice'
);
select is(test.state('c'), 'resolved', 'and then none is reopened');

select test.work('q'), test.order('o'), test.fail('o', class => 'permanent'), test.work('undo', 'HTTP 404');
create table undo as select task_id from mend.dead_letters where queue = 'undo';
select mend.resolve(array[task_id]) from undo;
select throws_like($$select mend.reopen(array[task_id]) from undo$$, '%has gone on%', 'an undo cannot be reopened');

-- A watched row that is still failed goes back to its worker once its task is reopened and redriven.
select test.outbox(), test.poll(), test.give_up('{1}', 'HTTP 404'), test.poll('1 min');
select mend.resolve(array[test.id('1')], status => 'wontfix'), test.poll('1 hour');
select mend.reopen(array[test.id('1')]), test.poll('1 hour');
select is(test.given_up(), '{1}', 'reopening writes nothing to a watched table');
select is((select count(*) from mend.tasks where key = '1'), 1::bigint, 'and its failure is not counted anew');
select mend.redrive(array[test.id('1')]), test.poll('1 min');
select is(test.given_up(), '{}', 'a redrive then requeues the row');

select test.stories(1), mend.start_run('stories'), test.items(), test.fail('1', class => 'permanent');
select mend.finish_run(test.run());
select mend.resolve(array[test.id('1')], status => 'wontfix'), test.poll('1 hour');
select mend.reopen(array[test.id('1')]);
select mend.redrive(array[test.id('1')]), mend.start_run('stories');
select is(test.items(), '{1}', 'a swept row loses its wontfix too');

select * from finish();
rollback;
