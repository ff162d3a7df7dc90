-- A run whose items all failed, and runs that stop coming.
begin;
select no_plan();

select test.stories(20);

-- A whole run of up to `n` items, which fail with `error` or else succeed.
create function sweep(error text default null, n integer default 100) returns void language plpgsql as $$
declare
    keys constant text[] := test.items(n, mend.start_run('stories'));
begin
    perform test.complete(k) from unnest(keys) k where error is null;
    perform test.fail(k, error) from unnest(keys) k where error is not null;
    perform mend.finish_run(test.run());
end;
$$;

create function pages(later interval) returns text language sql as $$
    select test.poll(later);
    select array_to_string(test.pages(), ' | ');
$$;

create function afresh() returns void language sql as $$
    select mend.drop_queue('stories', force => true), mend.create_sweep('stories', 'stories');
    select mend.set_retention('stories', runs => '0');
    select pages('1 min');
$$;

select afresh(), sweep('HTTP 503', 2);
select is(pages('1 min'), '', 'a run of two failures is no trouble');
select sweep('HTTP 503', 5);
select matches(pages('1 min'), '^owner: stories: Every item of a run failed: HTTP 503', 'one of five pages its error');
select is((select ok from mend.health() where name = 'stalled'), false, 'and fails the health check');
select sweep('HTTP 503');
select is(pages('1 min'), '', 'another such run does not page again');
select sweep();
select is(pages('1 min'), '', 'nor does an empty run or retention end the trouble');
select test.advance('12 hours'), sweep(n => 1);
select matches(pages('1 min'), 'is over', 'a success does');

select afresh(), sweep('HTTP 503', 5), pages('1 min'), sweep('connection refused', 5);
select matches(pages('1 min'), '^[^|]*run failed: connection refused[^|]*$', 'a run that fails otherwise pages again');

select afresh(), mend.set_retention('stories', runs => '1 day');
select sweep('HTTP 503', 5), pages('1 min'), sweep(n => 1);
select is(pages('3 min'), '', 'the all-clear does not follow a failed run at once');
select sweep('HTTP 503', 5);
select is(pages('1 min'), '', 'so a dependency that comes and goes is one page');
select sweep(n => 1);
select matches(pages('7 min'), '^[^|]*is over[^|]*$', 'which ends after eight quiet minutes');

select afresh(), mend.set_breaker('stories'), sweep('HTTP 503', 5);
select matches(pages('1 min'), '^[^|]*Breaker stories is open[^|]*$', 'a run that trips a breaker is paged by it');
select sweep(n => 1), sweep(n => 1), sweep('HTTP 503', 3);
select is(pages('1 min'), '', 'and so is one that fails in its slow start');

select afresh(), sweep('HTTP 404');
select matches(pages('1 min'), '^[^|]*20 tasks[^|]*$', 'dead letters are paged once, by their incident');
select afresh(), sweep('HTTP 401');
select doesnt_match(pages('1 min'), 'Every item', 'and so are bad credentials');
select afresh(), mend.report_failure('stories', '20', 'boom', class => 'permanent'), pages('1 min'), sweep('boom');
select is(pages('1 min'), '', 'an open incident for the same cause is page enough');
select sweep(), afresh(), test.items(3, mend.start_run('stories'));
select test.fail(k, 'HTTP 502') from unnest('{1,2,3}'::text[]) as k;
select matches(pages('1 hour') || pages('1 min'), 'Every item.*502', 'a run that never finishes counts too');
select mend.cancel(task_id) from mend.tasks where queue = 'stories';
select matches(pages('1 min'), 'is over', 'until its items have been dealt with');

select afresh(), pages('3 days');
select afresh(), mend.set_budget('stories', 2, '1 day', time_zone => 'UTC');
select test.advance(date_trunc('day', mend.now(), 'UTC') + interval '24:05' - mend.now());
select test.complete(k) from unnest(test.items(run => mend.start_run('stories', item_cost => 1))) as k;
select mend.finish_run(test.run());
select is(pages('23:30'), '', 'a nightly job that has spent the day''s budget is no stall');

delete from stories;
select afresh();
select sweep(), test.advance('1 hour') from generate_series(1, 24);
select is(pages('1 day'), '', 'a sweep of one day has no schedule yet');

select afresh();
select test.poll('6 hours'), sweep() from generate_series(1, 32);
select is(pages('17 hours'), '', 'one of eight days may miss two runs');
select matches(pages('1 hour'), 'No run has started, though .* was 6 h', 'but not three, though its runs are pruned');
select sweep();
select matches(pages('1 min'), 'is over', 'the next run ends that');
select matches(pages('18 hours'), 'No run has started, though .* was 6 h', 'a gap that was paged is not normal');
select sweep(), pages('1 min');
select mend.pause('stories'), pages('10 days'), mend.resume('stories');
select doesnt_match(pages('1 hour'), 'No run', 'time spent paused does not');

select afresh();
select test.advance('6 hours'), sweep() from generate_series(1, 32);
select mend.start_run('stories');
select test.advance('50 min'), mend.add_count(test.run(), 'alive') from generate_series(1, 30);
select is(pages('1 min'), '', 'a long run is not a missing one');

-- Runs the sweep after each of these gaps, `times` over, and returns how many of the gaps were paged.
create function paged(gaps interval[], times integer default 1) returns integer language plpgsql as $$
declare
    gap interval;
    total integer := 0;
begin
    for round in 1..times loop
        foreach gap in array gaps loop
            total := total + (pages(gap) like '%No run has started%')::integer;
            perform sweep(), pages('0');
        end loop;
    end loop;
    return total;
end;
$$;

select afresh(), sweep();
select is(paged('{1 day,1 day,1 day,1 day,3 days}', 8), 0, 'a weekday job never pages');
select is(paged('{60 days}'), 1, 'until it breaks');
select is(paged('{10 min,1 day,1 day,1 day,1 day,3 days}'), 0, 'and its weekends are still known after that');

select afresh(), sweep();
select is(paged('{31 days,28 days,31 days,30 days}', 9), 0, 'nor does a monthly job');

select afresh(), sweep(), paged('{1 day}', 8);
select is(paged('{30 days,1 day,30 days,1 day,3 days}'), 3, 'breaks of a month hide no later absence');

select afresh(), sweep(), paged('{1 day}', 8), paged('{2 days}');
select is(pages('5 days'), '', 'a gap that was not paged is normal');
select afresh(), sweep(), paged('{1 day}', 8), paged('{2 days}'), paged('{1 day}', 30);
select matches(pages('3 days'), 'No run has started', 'until it is long past');

select afresh(), sweep(), paged('{6 hours}', 32);
select is(paged('{1 day}', 40), 3, 'a slower schedule pages three times, and is then normal');

select * from finish();
rollback;
