-- After any error but a refusal a step stays in doubt, with or without an undo, until that same step succeeds.
begin;
select no_plan();

select test.queue('orders', '1 s', 2);
create function pg_temp.begin(key text) returns void
language sql as $$
    select mend.enqueue('orders', key => key), test.claim('orders');
    select test.begin_step(key, 'charge');
$$;
create function pg_temp.report(key text, error text, step text default 'charge') returns void
language sql as $$
    select mend.report_step(test.id(key), test.token(test.id(key)), step, error => error);
$$;
create function pg_temp.doubts(key text) returns text[]
language sql as $$
    select array(select d.step from mend._doubt as d where d.task_id = test.id(key) order by d.step);
$$;

create temp table errors (is_refusal boolean, message text, error_type text, code text, status integer, class text);
insert into errors (is_refusal, message) values
(false, 'HTTPError: HTTP Error 500: Internal Server Error'),
(false, 'HTTP 502'),
(false, 'HTTP 408'),
(false, '501 Not Implemented'),
(false, 'HTTP 500: the ledger answered with status 404'),
(false, 'HTTP 500: connection refused'),
(false, 'HTTP 500: rate limit exceeded'),
(false, 'JSONDecodeError: Expecting value: line 1 column 404 (char 403)'),
(false, 'ValidationError: 1 validation error for Charge'),
(false, 'KeyError: 404'),
(false, 'KeyError: ''connection refused'''),
(false, 'ValueError: 450 is not an amount'),
(false, 'ReadTimeout: no answer from https://pay.example/econnrefused/404'),
(false, 'connection reset by peer, and then connection refused'),
(false, 'TypeError: fetch failed'),
(true, 'HTTP 409'),
(true, 'HTTP 503'),
(true, 'OSError: HTTP 429'),
(true, 'HTTP 422: no such address'),
(true, 'HTTPError: 404 Client Error: Not Found for url: https://pay.example/500'),
(true, 'HTTPStatusError: Server error ''503 Service Unavailable'' for url ''https://pay.example/'''),
(true, 'Too Many Requests'),
(true, 'Service Unavailable'),
(true, 'URLError: <urlopen error [Errno 111] Connection refused>'),
(true, 'gaierror: [Errno -2] Name or service not known'),
(true, 'httpx.ConnectTimeout: timed out'),
(
    true,
    'ConnectionError: HTTPConnectionPool(host=''pay'', port=443): Max retries exceeded with url: / (Caused by '
    'NewConnectionError(''<HTTPConnection object>: Failed to establish a new connection: Connection refused''))'
);
insert into errors values
(true, 'Your card was declined', null, null, 402, null),
(true, 'fetch failed', 'TypeError', 'ECONNREFUSED', null, null),
(true, 'no', 'ConnectionRefusedError', null, null, null),
(true, 'out of stock', null, null, null, 'permanent'),
(true, 'wait', null, null, null, 'rate_limited'),
(false, 'later', null, null, null, 'transient'),
(false, 'validation failed: status 422', null, null, 200, null);

select pg_temp.begin(e.message), pg_temp.begin('fail ' || e.message) from errors as e;
select pg_temp.begin('no text'), pg_temp.report('no text', '');
select is(pg_temp.doubts('no text'), '{charge}', 'an error that says nothing is no refusal');
select
    mend.report_step(
        test.id(message), test.token(test.id(message)), 'charge',
        error => message, error_type => error_type, code => code, http_status => status, class => class
    ),
    mend.fail(
        test.id('fail ' || message), test.token(test.id('fail ' || message)), message, error_type, code, status,
        class => class
    )
from errors;
select is(pg_temp.doubts(message) = '{}', is_refusal, 'report_step: ' || message) from errors;
select is(pg_temp.doubts('fail ' || message) = '{}', is_refusal, 'fail: ' || message) from errors;
select mend.cancel(task_id) from mend.tasks where queue = 'orders';

select pg_temp.begin('retried'), pg_temp.report('retried', 'HTTP 500'), test.fail('retried', class => 'permanent');
select is(pg_temp.doubts('retried'), '{charge}', 'giving up afterwards does not make an error a refusal');
select mend.redrive(array[test.id('retried')]), test.claim('orders');
select test.begin_step('retried', 'charge'), pg_temp.report('retried', 'HTTP 422');
select is(pg_temp.doubts('retried'), '{charge}', 'nor does the refusal of a later call');
select test.begin_step('retried', 'charge'), test.checkpoint('retried', 'charge'), test.complete('retried');
select is(pg_temp.doubts('retried'), '{}', 'the success of the same step settles it');

select pg_temp.begin('caught'), pg_temp.report('caught', 'HTTP 500'), test.complete('caught');
select pg_temp.begin('redriven'), pg_temp.report('redriven', 'HTTP 500'), test.fail('redriven', class => 'permanent');
select mend.redrive(array[test.id('redriven')]), test.claim('orders'), test.complete('redriven');
select pg_temp.begin('declined'), pg_temp.report('declined', 'HTTP 500');
select mend.decline(test.id('declined'), test.token(test.id('declined')));
select pg_temp.begin('said no'), mend.decline(test.id('said no'), test.token(test.id('said no')));
select test.poll('5 min');
select set_eq(
    $$ select key from mend.doubts where incident_id is not null and key in ('caught', 'redriven', 'declined') $$,
    array['caught', 'redriven', 'declined'], 'a task that ends without the step reaches a person, however it ends'
);
select is(pg_temp.doubts('said no'), '{}', 'a decline from inside a step is its refusal');

select pg_temp.begin('nested'), test.begin_step('nested', 'card');
select pg_temp.report('nested', 'HTTP 500', 'card'), pg_temp.report('nested', 'HTTP 500');
select is(pg_temp.doubts('nested'), '{card,charge}', 'an error that passes through an outer step leaves both in doubt');
select test.begin_step('nested', 'charge'), test.checkpoint('nested', 'charge');
select is(pg_temp.doubts('nested'), '{card}', 'and the outer step''s success does not answer for the inner one');

select pg_temp.begin('bad');
select throws_ok(
    $$ select mend.report_step(test.id('bad'), test.token(test.id('bad')), 'charge', http_status => 500) $$,
    '22023', null, 'the details of an error without the error are not taken for a success'
);
select mend.report_step(test.id('bad'), test.token(test.id('bad')), 'charge', error => 'no', class => 'permanant');
select test.complete('bad');
select is(pg_temp.doubts('bad'), '{charge}', 'a misspelled class loses no report');

select * from finish();
rollback;
