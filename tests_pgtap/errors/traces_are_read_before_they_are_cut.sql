begin;
select plan(8);

select test.queue('jobs', max_attempts => 1);

create function pg_temp.trace(cause text) returns text language sql as $$
    select e'java.lang.RuntimeException: job failed\n' || frames || 'Caused by: ' || cause || e'\n' || frames
    from repeat(e'\tat com.example.RateLimiter.checkQuota(RateLimiter.java:401)\n', 200) as frames;
$$;

select is(
    (mend.report_failure('jobs', 'a', pg_temp.trace('java.net.ConnectException: Connection refused'))).class,
    'transient', 'a cause in the middle of 25 kB decides'
);
select mend.report_failure('jobs', 'b', pg_temp.trace('java.io.IOException: disk on fire'));
select is((select count(*) from mend.incidents), 2::bigint, 'and another cause is another incident');
select is(
    (select message from mend.failures where task_id = test.id('b')),
    e'java.lang.RuntimeException: job failed\nCaused by: java.io.IOException: disk on fire',
    'the message keeps the causes'
);
select is(
    (select traceback from mend.failures where task_id = test.id('b')),
    pg_temp.trace('java.io.IOException: disk on fire'), 'and the traceback the frames'
);
select is(
    (select fingerprint from mend.failures where task_id = test.id('b')),
    mend.fingerprint(pg_temp.trace('java.io.IOException: disk on fire')), 'cutting does not change the fingerprint'
);

select test.bury('jobs', 'c', e'Traceback (most recent call last):\n  File "a.py", line 1\n    x\nKeyError: ''id''');
select alike(
    (select max(payload ->> 'summary') from mend.tasks where queue = 'mend.alerts'), '%: KeyError: ''id''%',
    'people are shown the error, and not its frames'
);

select is(
    mend.classify('[{"attempt": 2, "error": "HTTP 503"}, {"attempt": 1, "error": "HTTP 401"}]'), 'transient',
    'of past errors the last attempt decides, in whatever order'
);
select is(mend.classify('[{"not json: connection refused'), 'transient', 'what only starts like JSON is text');

select * from finish();
rollback;
