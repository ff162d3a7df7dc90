-- A sweep that lacks credentials is among the holds, and its runs are no success.
begin;
select no_plan();

select test.stories(3);
select mend.start_run('stories');
select test.items(1);
select test.fail('1', 'bad key', 'auth');
select mend.finish_run(test.run());
select mend.start_run('stories');
select test.items();
select mend.finish_run(test.run());

select results_eq(
    'select queue, kind, opens_at - mend.now() from mend.holds()', $$values ('stories', 'auth', interval '1 hour')$$,
    'the hold and its end'
);
select results_eq(
    'select status, stop_reason from mend.run_stats order by run_id', $$values ('failed', 'auth'), ('failed', 'held')$$,
    'neither run succeeded'
);
select mend.resume('stories');
select is_empty('select * from mend.holds()', 'resume ends it');

select * from finish();
rollback;
