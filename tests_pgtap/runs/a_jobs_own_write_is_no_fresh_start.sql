-- A job writes to its row, which moves the version, and then its attempt ends in one way or another.
begin;
select no_plan();

select test.stories(6);
select mend.create_sweep('stories', 'unsummarized', version_column => 'version'), mend.start_run('stories');
select is(test.items(), '{1,2,3,4,5,6}', 'all go out');
update stories set version = version + 1;
select test.fail('1'), test.fail('2', class => 'permanent'), test.complete('3');
select mend.defer(test.id('4'), test.token(test.id('4')), '1 hour');
select is(test.items(), '{}', 'the run does not get a failed, dead, completed or deferred row again');

create table first_tasks as select task_id from mend.tasks where key in ('5', '6');
select mend.release(array[test.id('5')], array[test.token(test.id('5'))]), mend.finish_run(test.run());
select mend.start_run('stories');
select is(test.items(), '{5,6}', 'the next gets only those that were released or left out');
select set_eq($$ select task_id from mend.tasks where key in ('5', '6') $$, 'table first_tasks', 'as the same tasks');

update stories set version = version + 1 where id in (5, 6);
select test.fail('5'), test.advance('30 min'), mend.start_run('stories');
select is(test.items(), '{}', 'a run that crashed gives no fresh start either');
select is((select attempt from test.task('6')), 1, 'and its lapsed lease is counted');

update stories set version = version + 1 where id in (1, 2, 3, 6);
select is(test.items(), '{1,2,3,6}', 'a later change does give one');
update stories set version = version + 1 where id in (1, 2);
select test.fail('1'), test.complete('2'), test.complete('3'), test.complete('6'), mend.finish_run(test.run());
update stories set version = version + 1 where id = 3;
select is(test.items(run => mend.start_run('stories')), '{3}', 'also straight after finish_run');

select test.complete('3');
drop view unsummarized;
select is((select status from mend.finish_run(test.run())), 'success', 'a run ends even if its source has gone');

select * from finish();
rollback;
