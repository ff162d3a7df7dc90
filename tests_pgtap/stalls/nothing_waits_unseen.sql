-- Each way in which work stops moving raises one alert with its cause, and another when it is over.
begin;
select no_plan();

-- Polls after so long. Returns the first lines of the messages about stalls and pauses.
create function test.pages(later interval) returns text
language sql as $$
    select test.poll(later);
    select coalesce(string_agg(split_part(p, e'\n', 1), '|'), '') from unnest(test.pages()) as p
    where p not like '%Incident%';
$$;

create function test.is_moving() returns boolean
language sql as $$
    select h.ok from mend.health() as h where h.name = 'stalled';
$$;

select test.queue('mail'), mend.enqueue('mail', org => 'org' || n % 7) from generate_series(1, 500) as n;
select is(test.pages('22 hours'), '', 'a backlog is no stall at first');
select matches(
    test.pages('1 hour'), '^owner: mail: 500 tasks are due and not started: no worker is claiming[^|]*$',
    'a queue that nobody serves raises one alert within a day'
);
select is(test.is_moving(), false, 'and fails a health check');
select is(test.pages('3 days'), '', 'it is said once');
select mend.complete(task_id, token) from mend.claim('mail');
select matches(test.pages('1 min'), '^owner: mail: The stall \(backlog\) is over[^|]*$', 'and cleared when work moves');
select test.work('mail');
select is(test.is_moving(), true, 'as is the check');

select mend.set_escalation('mail', stalled_after => '10 min'), mend.enqueue('mail');
select matches(test.pages('10 min'), '1 task is due', 'the time can be set');
select test.work('mail'), test.pages('0');

select mend.enqueue('mail', org => 'left out'), mend.enqueue('mail', key => 'one'), test.advance('1 min');
select mend.report_success('mail', 'one'), mend.enqueue('mail', key => 'two'), test.advance('9 min');
select mend.report_success('mail', 'two'), test.poll('2 min');
select is(
    array(select org from mend.claim_alerts()), '{left out}', 'an org that is passed over has a stall of its own'
);
select test.work('mail'), test.advance('1 hour'), test.pages('0'), test.pages('1 hour');

select mend.pause('mail', 'moving house'), mend.enqueue('mail');
select test.poll('1 day');
select is(
    array(select kind from mend.claim_alerts()), '{pause_reminder}', 'a pause is reminded of, and not paged'
);
select is(test.is_moving(), true, 'and is healthy');
select mend.resume('mail');
select is(test.is_moving(), true, 'as is the moment after it');
select mend.drop_queue('mail', force => true), test.advance('1 hour'), test.pages();

select test.queue('busy'), mend.enqueue('busy', key => 'beating'), test.claim('busy');
select mend.heartbeat(test.id('beating'), test.token(test.id('beating')), '4 days');
select matches(test.pages('3 days'), '1 task has been running with no checkpoint', 'heartbeats alone are a stall');
select test.checkpoint('beating', 'half');
select matches(test.pages('0'), 'is over', 'which a checkpoint ends');
select test.complete('beating');

create function test.defer_daily(days integer) returns text
language plpgsql as $$
declare
    pages text := '';
begin
    for day in 1..days loop
        perform mend.defer(c.task_id, c.token, '1 day') from mend.claim('busy') c;
        pages := pages || test.pages('1 day');
    end loop;
    return pages;
end;
$$;
select mend.enqueue('busy', key => 'shy');
select is(test.defer_daily(13), '', 'a task may be put off for a while');
select matches(test.defer_daily(2), '1 task has been put off', 'but not for ever');
select test.work('busy'), test.pages('0');

select test.order('o'), mend.cancel(test.id('o'));
select matches(test.pages('1 day'), '^owner: undo: 1 task is due', 'an undo queue with no worker is a stall');
select test.work('undo'), test.work('undo'), test.pages('0');

select test.stories(5), mend.set_budget('stories', 2, '30 days');
select mend.start_run('stories', item_cost => 1);
select test.complete(k, 1) from unnest(test.items()) as k;
select test.items(), mend.finish_run(test.run());
select matches(test.pages('1 day'), 'stories: Its spending cap is reached', 'so is a spending cap');
select mend.unset_budget('stories'), mend.start_run('stories');
select test.complete(k) from unnest(test.items()) as k;
select test.items(), mend.finish_run(test.run());
select matches(test.pages('0'), 'is over', 'until a run gets work done');

insert into stories (id) values (6);
select mend.fail(i.task_id, i.token, 'HTTP 429', retry_after => '1900000000 seconds')
from mend.next_items(mend.start_run('stories'), 1) as i;
select is(
    (select count(*) from mend.incidents where queue = 'stories'), 1::bigint,
    'a Unix time as Retry-After opens an incident'
);
select mend.drop_queue('stories', force => true), test.pages('0');

select mend.create_sweep('nightly', 'stories');
select matches(test.pages('8 days'), 'nightly: No run has started', 'a sweep that is never run is a stall');
select mend.start_run('nightly');
select matches(test.pages('1 day'), 'is over', 'which its first run ends');
select test.pages('1 day'), mend.start_run('nightly') from generate_series(1, 2);
select matches(test.pages('1 day'), 'runs end with nothing done', 'unless they all crash');
select mend.drop_queue('nightly', force => true);
select matches(test.pages('5 min'), '^owner: nightly: The stall \(sweep\) is over$', 'a dropped queue''s is cleared');

select test.advance('5 min');
select is(mend.check_poller(), false, 'whatever delivers the alerts can tell that the poller is dead');
select mend.check_poller();
select matches(
    array_to_string(test.pages(), '|'), '^owner: pg_mend: mend.poll is not running[^|]*$', 'and says so once'
);
select matches(test.pages('0'), 'The stall \(poller\) is over', 'until it is back');

select test.outbox(), test.pages('0');
alter table outbox drop column gave_up_at;
select test.pages('1 min');
select matches(test.pages('15 min'), 'Every poll reports .*outbox', 'a phase that every poll skips is a stall');

select test.queue('unheard'), test.bury('unheard', 'k'), test.poll('73 hours');
select is(
    (select ok from mend.health() where name = 'alerts'), false, 'an alert that expires unclaimed still fails a check'
);

update mend._queue set run_as = 'somebody_else' where name = 'outbox';
select matches(test.pages('1 day'), 'outbox: Its table is not being read', 'and so does a table with no poller');

select * from finish();
rollback;
