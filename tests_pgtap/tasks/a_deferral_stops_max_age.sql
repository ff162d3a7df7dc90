-- A task that defers has got past its earlier failure. If it never gets further, it is a stall.
begin;
select no_plan();

create function pg_temp.defer(key text, delay interval) returns void
language sql as $$ select mend.defer(test.id(key), test.token(test.id(key)), delay) $$;

select test.queue('q', '1 min'), mend.enqueue('q', key => 'a'), test.claim('q'), test.fail('a', 'HTTP 503');
select test.advance('2 min'), test.claim('q'), pg_temp.defer('a', '5 days'), test.poll('4 days'), test.poll('1 day');
select is(test.claim('q'), '{a}', 'one failure does not end a task that then defers for longer than max_age');
select is((test.fail('a', 'HTTP 503')).attempt, 2, 'its attempts are still counted');
select is(test.state('a'), 'waiting', 'and max_age counts from its next failure');

select test.advance('5 min'), test.claim('q'), mend.release(array[test.id('a')], array[test.token(test.id('a'))]);
select test.poll('3 days');
select is(test.state('a'), 'dead', 'a release does not stop it, since the task was not tried');

select test.queue('loop', '1 min'), mend.enqueue('loop', key => 'b');
select
    test.claim('loop'), test.fail('b', 'HTTP 429'), test.advance('1 hour'),
    test.claim('loop'), pg_temp.defer('b', '20 hours'), test.poll('20 hours')
from generate_series(1, 18);
select is(test.state('b'), 'waiting', 'a task that fails for free and defers by turns goes on');
select matches(
    (select detail from mend.health() where name = 'stalled' and not ok), 'put off', 'and is reported as a stall'
);

select * from finish();
rollback;
