begin;
select plan(9);

create temporary table form (class text, error_type text, code text, http_status integer, message text);
insert into form values
('transient', null, null, 503, 'story "%s" failed'),
('transient', null, null, null, 'could not post ''%s'': connection reset by peer'),
('transient', null, '40001', null, 'saving %s: could not serialize access'),
('transient', null, null, null, 'HTTP 502: {"title": "%s", "tags": ["%1$s"]}'),
('transient', null, null, null, e'deadlock detected\n[SQL: update t set a = 1 -- %s]\n[parameters: (1,)]'),
('transient', null, null, null, e'ERROR:  deadlock detected\nCONTEXT:  SQL statement "select 1 as %s"'),
('timeout', null, null, null, 'Get "https://example.test/%s": i/o timeout'),
('permanent', null, null, 404, '{"error": {"message": "No story called ''%s''"}}'),
('permanent', null, null, null, e'new row violates check constraint "c"\nDETAIL:  Failing row contains (1, %s).'),
('permanent', null, null, null, 'java.lang.NumberFormatException: For input string: "%s"'),
('unknown', 'KeyError', null, null, '%s'),
('unknown', 'ValueError', null, null, '''%s'' is not a valid Colour'),
('unknown', null, null, null, 'open /srv/in/%s.csv: no such file or directory'),
('unknown', null, null, null, 'java.io.FileNotFoundException: /srv/in/%s.csv (No such file or directory)'),
('unknown', null, null, null, 'cannot render `%s`'),
('unknown', null, null, null, 'no chapter in ''O''Brien on the %s'' of book 7'),
('unknown', null, null, null, e'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    # %s\nOops: no');

select is_empty(
    $$
    select format(message, value), got
    from form, unnest(array['Credit limit increase', 'rate limit', 'access denied', 'invalid date', '401']) as value,
        mend.classify(format(message, value), error_type, code, http_status) as got
    where got <> class
    $$,
    'whatever the value says, the class is that of the error around it'
);

select is(mend.classify('order 14047: API returned 404 rows'), 'unknown', 'a code is not found inside an id');
select is(mend.classify('story Credit limit increase failed', http_status => 503), 'transient', 'a status comes first');
select is(
    mend.classify('{"error": {"code": "insufficient_quota"}}', http_status => 429), 'quota', 'and a body refines it'
);
select is(
    mend.classify(e'400 Client Error\nResponse body: {"error": "invalid_grant", "error_description": "Ba'), 'auth',
    'also a body that was cut short'
);
select is(mend.classify('', code => 'KMSThrottlingException', http_status => 400), 'rate_limited', 'a code is words');
select is(mend.classify('', 'NewVendorBusyException', null, 400), 'transient', 'also one that no list has');
select is(mend.classify('', 'CreditLimitError'), 'unknown', 'but an application''s own type holds nothing');

select mend.create_queue('calls');
select is(
    (mend.report_failure('calls', 'a', 'Forbidden', http_status => 403, retry_after => '1 minute')).class,
    'rate_limited', 'a 403 that says when to come back is a limit'
);

select * from finish();
rollback;
