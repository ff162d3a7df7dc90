-- A provider answers 429, and there is no breaker.
begin;
select no_plan();

create function refuse(key text, retry_after interval) returns mend.outcome language sql as $$
    select mend.fail(test.id(key), test.token(test.id(key)), 'no', http_status => 429, retry_after => retry_after);
$$;

select test.stories(200), mend.start_run('stories'), test.items(2);
select refuse('1', '20 s'), refuse('2', '20 s');
select is(test.items(), '{}', 'the run gets no more');
select is((select stop_reason from mend.run_stats), 'rate_limited', 'and says why');
select is(mend.run_wait(test.run()), '20 s', 'and for how long');
select is(test.items(run => mend.start_run('stories')), '{}', 'nor does another run');
select test.advance('20 s');
select is(cardinality(test.items(200)), 200, 'then all go out, those that were told to wait too');
select is((select stop_reason from mend.run_stats where run_id = test.run()), null, 'and the reason is gone');

select refuse('1', '20 s'), test.advance('20 s'), refuse('2', '20 s'), test.advance('20 s'), refuse('3', '20 s');
select test.items();
select is(mend.run_wait(test.run()), null, 'three refusals in a row end the run');

select test.complete('4'), refuse('5', '50 years'), test.advance('1 min'), test.items();
select is(mend.run_wait(test.run()), null, 'so does a long wait');
select mend.finish_run(test.run()), test.advance('59 min');
select is(cardinality(test.items(9, mend.start_run('stories'))), 9, 'which holds the sweep for an hour at most');

select mend.finish_run(test.run()), mend.start_run('stories');
create table out_now as select test.items(3) as keys;
select is(r.retry_at, mend.now() + '1 min', 'with no header a row waits a minute')
from out_now cross join refuse(keys[1], null) as r;
select is(cardinality(test.items(1)), 1, 'and the run goes on');
select refuse(keys[2], null), refuse(keys[3], null) from out_now;
select is(test.items(), '{}', 'until the third refusal');
select mend.resume('stories'), mend.set_policy('stories', class => 'rate_limited', delay => '3 hours');
select is(
    (select r.retry_at from unnest(test.items(1)) as k cross join refuse(k, '1 s') as r), mend.now() + '3 hours',
    'resume lifts the hold, and a policy for the class is obeyed'
);

select * from finish();
rollback;
