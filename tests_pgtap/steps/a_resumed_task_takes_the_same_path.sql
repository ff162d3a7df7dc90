-- start_step matches a handler's calls to those of earlier attempts, and suspend gives the task back.
begin;
select no_plan();

select test.queue('q', delay => '0'), test.queue('undo'), mend.set_compensation('q', 'charge', 'undo');

-- A call by the task of a key, as `action step`. It is saved if it runs, or fails with `error`.
create function pg_temp.call(
    key text, name text, place integer, arguments text default null, error text default null,
    kind text default 'step', duration interval default null
) returns text language plpgsql as $$
declare
    id constant bigint := test.id(key);
    s constant record := mend.start_step(id, test.token(id), name, place, arguments, kind, duration);
begin
    perform mend.report_step(id, test.token(id), s.step, error => error) where s.action = 'run';
    return concat_ws(' ', s.action, s.step, s.result ->> 'message');
end;
$$;
create function pg_temp.suspend(key text) returns void language sql as $$
    select mend.suspend(test.id(key), test.token(test.id(key)));
$$;
create function pg_temp.resume(key text) returns void language sql as $$
    select pg_temp.suspend(key), test.claim('q');
$$;

select mend.enqueue('q', key => k) from unnest('{loop,caught,time,gate,race,late,plain}'::text[]) as k;
select test.claim('q');

select pg_temp.call('loop', 'send', 1, 'ann'), pg_temp.call('loop', 'send', 2, 'bob'), pg_temp.resume('loop');
select is(
    array[pg_temp.call('loop', 'send', 1, 'bob'), pg_temp.call('loop', 'send', 2, 'cy')],
    '{skip send#2,run send#3}', 'a call finds its step by its arguments, and then positions mean nothing'
);
select is(pg_temp.call('loop', 'send', 1, 'bob'), 'skip send#2', 'asking again about a place gives the same step');
select pg_temp.resume('loop');
select is(
    array[pg_temp.call('loop', 'send', 1, 'di'), pg_temp.call('loop', 'send', 2, 'ann')],
    '{skip send,diverged send}', 'a call that went by position is found out by the step''s own'
);
select pg_temp.resume('loop');
select matches((select message from mend.failures), 'calls 1 and 2 of send .* step send$', 'the failure names both');
select is(pg_temp.call('loop', 'send', 1, 'di'), 'run send#4', 'and the retry goes by arguments alone');

select pg_temp.call('time', 'log', 1, '12:00'), pg_temp.resume('time');
select is(pg_temp.call('time', 'log', 1, '12:01'), 'skip log', 'arguments that match nothing go by position');

select pg_temp.call('caught', 'a', 1, null, 'HTTP 500'), pg_temp.call('caught', 'a', 2, null, 'HTTP 500');
select pg_temp.resume('caught');
select is(pg_temp.call('caught', 'a', 1, null, 'HTTP 503 password=x'), 'run a', 'with no later step it is retried');
select pg_temp.call('caught', 'b', 1), pg_temp.resume('caught');
select is(pg_temp.call('caught', 'a', 1), 'raise a HTTP 503 password=***', 'and one with a later step is raised again');
select results_eq(
    $$ select name, action from mend.saved_calls(test.id('caught'), test.token(test.id('caught'))) order by 1 $$,
    $$ values ('a', 'raise'), ('b', 'skip') $$, 'which a worker can read all at once'
);
select mend.report_uncaught(test.id('caught'), test.token(test.id('caught')), '{a}'), pg_temp.resume('caught');
select is(pg_temp.call('caught', 'a', 1), 'run a', 'unless the worker says that it was not caught');

select mend.set_limit('q', step => 'slow', rate => 1, period => '1 hour');
select is(
    array[pg_temp.call('gate', 'slow', 1, 'a'), pg_temp.call('gate', 'slow', 2, 'b'), test.state('gate')],
    '{run slow,wait slow#2,running}', 'a step that is held leaves the task leased'
);
select pg_temp.suspend('gate');
select is(test.claim('q'), '{}', 'until it is suspended, to wait for the gate');

select pg_temp.call('race', name, 1, kind => 'wait_for', duration => timeout)
from (values ('yes', interval '2 hours'), ('no', '30 min')) as w (name, timeout);
select pg_temp.suspend('race');
select is(test.wait('race'), '30 min', 'a task with two waits is due when the first ends');
select mend.signal('q', 'race', 'no'), mend.signal('q', 'race', 'yes'), test.claim('q');
select is(
    array(select pg_temp.call('race', n, 1, kind => 'wait_for') from unnest('{yes,no,yes}'::text[]) as n),
    '{wait yes,skip no,skip yes}', 'and the signal that was sent first is answered first'
);

select mend.wait_for(test.id('late'), test.token(test.id('late')), 'bid', '1 s'), test.advance('2 s');
select mend.signal('q', 'late', 'bid'), test.claim('q');
select is(
    (mend.wait_for(test.id('late'), test.token(test.id('late')), 'bid')).action, 'timeout',
    'a signal after the timeout is too late, though no worker has looked'
);
select test.complete('late');
select isnt_empty($$ select from mend.explain(test.id('late')) where event = 'signal' $$, 'and shows in explain');

select test.checkpoint('plain', 'greet'), test.checkpoint('plain', 'charge'), test.checkpoint('plain', 'invoice');
select mend.idempotency_key(test.id('plain'), 'invoice') as former_key \gset
select test.fail('plain', class => 'permanent'), test.work('undo'), mend.redrive(array[test.id('plain')]);
select is(
    array(select step from mend.checkpoints where task_id = test.id('plain')), '{greet}',
    'with no arguments to go by, a step after an undone one runs again'
);
select isnt(mend.idempotency_key(test.id('plain'), 'invoice'), :'former_key', 'under a new key');

select mend.enqueue('q', key => k) from unnest('{mixed,stray,paused}'::text[]) as k;
select test.claim('q');
select pg_temp.call(k, 'send', n, n::text) from unnest('{mixed,stray}'::text[]) as k, generate_series(1, 3) as n;
select pg_temp.resume('mixed'), pg_temp.resume('stray');
select is(
    array(
        select pg_temp.call('mixed', 'send', n::integer, a) from unnest('{2,1,x}'::text[]) with ordinality as u (a, n)
    ),
    '{skip send#2,skip send,skip send#3}', 'position counts again after the calls that changed places'
);
select pg_temp.call('stray', 'send', n::integer, a) from unnest('{3,x,1}'::text[]) with ordinality as u (a, n);

select test.token(test.id('paused')) as old_token \gset
select mend.start_step(test.id('paused'), :old_token, 'card', 1), pg_temp.resume('paused');
select pg_temp.call('paused', 'card', 1, null, 'HTTP 503'), pg_temp.call('paused', 'invoice', 1);
select mend.report_step(test.id('paused'), :old_token, 'card');
select test.complete(k) from unnest('{mixed,stray,paused}'::text[]) as k;
select results_eq(
    'select key, step from mend.doubts order by key', $$ values ('paused', 'card'), ('stray', 'send#2') $$,
    'a person hears of a step that went through behind the handler''s back, or that a new call may have repeated'
);

select throws_ok($$ select pg_temp.call('time', 'log', 0) $$, '22023', null, 'places count from 1');
select throws_ok($$ select pg_temp.call('time', 'z', 1, kind => 'sleep') $$, '22023', null, 'a sleep has a duration');

select * from finish();
rollback;
