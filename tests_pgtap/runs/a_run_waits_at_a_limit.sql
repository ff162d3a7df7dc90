-- New rows, retries and cooled-down rows all pass the gates.
begin;
select no_plan();

-- What a client does: each call's keys and then each wait, until it is told to finish.
create function drain(max_items integer) returns text language plpgsql as $$
declare
    keys text[];
    wait interval;
    story text;
begin
    loop
        keys := test.items(max_items);
        perform test.complete(k) from unnest(keys) as k;
        if keys = '{}' then
            wait := mend.run_wait(test.run());
            exit when wait is null;
            perform test.advance(wait);
        end if;
        story := concat_ws(' ', story, nullif(keys, '{}'), case when keys = '{}' then date_part('epoch', wait) end);
    end loop;
    return story;
end;
$$;

select test.stories(6), mend.start_run('stories'), test.items();
select test.fail(n::text) from generate_series(1, 3) as n;
select test.complete(n::text) from generate_series(4, 6) as n;
insert into stories (id) values (7), (8), (9), (10);
select test.advance('12 hours'), mend.set_limit('stories', rate => 2, period => '1 min'), mend.start_run('stories');
select is(drain(5), '{7,8} 60 {9,10} 60 {1,2} 60 {3,4} 60 {5,6}', 'each pass waits, and no row is passed over');
select is((select stop_reason from mend.finish_run(test.run())), null, 'a run that did them all was not cut short');

select test.advance('1 day'), mend.start_run('stories', time_limit => '90 s');
select is(drain(1), '{7} {8} 60 {9} {10}', 'it does not wait past its time limit');
select is((select stop_reason from mend.finish_run(test.run())), 'limit', 'and says what held it');

select test.advance('1 day'), mend.set_limit('stories', rate => 2, period => '1 hour'), mend.start_run('stories');
select is(drain(9), '{1,2}', 'or for a limit that is far off');

select mend.unset_limit('stories'), mend.set_limit('stories', concurrency => 1), test.items();
select is(test.items(), '{}', 'a slot that is taken');
select is(mend.run_wait(test.run()), '50 ms', 'is asked for again soon');
select test.advance('2 min'), test.items();
select is(mend.run_wait(test.run()), null, 'but not for ever');

select mend.unset_limit('stories'), mend.finish_run(test.run()), mend.set_breaker('stories', failures => 1);
select test.fail(k) from unnest(test.items(1, mend.start_run('stories'))) as k;
select is(test.items(), '{}', 'an outage');
select is(mend.run_wait(test.run()), null, 'is not waited for');

insert into stories (id) select generate_series(11, 40);
select test.advance('1 min'), mend.start_run('stories');
select test.complete(k) from unnest(test.items()) as k;
select is(cardinality(test.items() || test.items()), 3, 'a slow start lets few out');
select is(test.items(), '{}', 'until they report');
select is(mend.run_wait(test.run()), '50 ms', 'and is waited for');

select * from finish();
rollback;
