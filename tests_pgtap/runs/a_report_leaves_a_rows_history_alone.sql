begin;
select no_plan();

select test.stories(1);
select mend.complete(task_id, token) from mend.next_items(mend.start_run('stories'));
select test.bury('stories', '1');
select mend.report_success('stories', '1');

select is(test.items(run => mend.start_run('stories')), '{}', 'a row waits after its run, whatever is reported of it');
select test.advance('12 hours');
select is(test.items(run => mend.start_run('stories')), '{1}', 'for its cooldown');

select * from finish();
rollback;
