begin;
select no_plan();

create function pg_temp.python(frames integer, source text, error text) returns text language sql as $$
    select e'Traceback (most recent call last):\n'
        || repeat(e'  File "/srv/app/client.py", line 12, in call\n    ' || source || e'\n', frames) || error;
$$;

create temporary table after_group (link text, headline text);
insert into after_group values
('During handling of the above exception, another exception occurred:', 'OSError: connection reset'),
(
    'The above exception was the direct cause of the following exception:',
    'OSError: connection reset (caused by KeyError: 1)'
);
select is(mend._headline($$  + Exception Group Traceback (most recent call last):
  |   File "a.py", line 1, in f
  | ExceptionGroup: two (2 sub-exceptions)
  +-+---------------- 1 ----------------
    | KeyError: 1
    +---------------- 2 ----------------
    | KeyError: 2
    +------------------------------------

$$ || link || e'\n\n' || pg_temp.python(1, 'f()', 'OSError: connection reset')), headline, link)
from after_group;

select
    is(
        mend._headline(
            lead || e'PHP Fatal error:  Uncaught PDOException: refused in /a.php:3\nStack trace:\n#0 {main}\n\nNext '
            || wrapper || e' in /a.php:5\nStack trace:\n#0 {main}\n  thrown in /a.php on line 5'
        ),
        replace(wrapper, e'\n', ' ') || ' (caused by PDOException: refused)', 'PHP''s last exception leads'
    )
from unnest(array['Oops: no', 'Oops', e'Oops: two\nlines']) as wrapper,
    unnest(array['', '[01-Jan-2025 10:00:00 UTC] ', e'PHP Warning:  x in /a.php on line 2\n']) as lead;

select mend.create_queue('jobs');
select
    is(
        (mend.report_failure('jobs', n::text, pg_temp.python(n, 'f(token=token)', 'OSError: connection reset'))).class,
        'transient', 'masking keeps the error after ' || n || ' frames'
    )
from unnest('{17,110}'::integer[]) as n;
select
    alike(
        mend._clean(pg_temp.python(n, source, 'OSError: no pwd=a'), 65536), e'Traceback%\nOSError: no pwd=***',
        'and so does a stored traceback of ' || n
    )
from unnest('{17,900,3500}'::integer[]) as n, unnest('{f(token=token),f(a + b + c)}'::text[]) as source;
select is_empty(
    $$
    select trail from generate_series(6000, 11000, 250) as trail
    where mend._clean(
        repeat(e'.\n', 40000) || '-----BEGIN ' || e'PRIVATE KEY-----\n' || repeat(repeat('Z9', 32) || e'\n', 50)
        || '-----END' || repeat(e'.\n', trail), 65536) like '%Z9%'
    $$,
    'no key leaks where the end of a long traceback begins'
);

select is(mend.classify(message, http_status => status), class, to_json(left(message, 60))::text)
from (
    values
    (e'\x1b[31mconnection\x1b[0m reset', null, 'transient'),
    ('{"message": "' || e'\\u001b[31mrate limit' || '"}', null, 'rate_limited'),
    ('{"type": "about:blank", "title": "Rate limit exceeded", "status": 403}', 403, 'rate_limited'),
    (e'403 Client Error\nResponse body: {"title": "Rate limit exceeded", "status": 403}', 403, 'rate_limited'),
    (
        e'422 Client Error\nResponse body: {"detail":[{"type":"missing","loc":["body","a"],"msg":"Field required",'
        '"input":{"a":[{"b":1}],"description":"Credit limit increase"}}]}', 422, 'permanent'
    ),
    ('failed: {"input": {"message": "access denied"}, "message": "rate limit"}', null, 'rate_limited'),
    (e'story "Dear bank,\nCredit limit increase" failed: connection reset', null, 'transient'),
    (e'story ''Dear bank,\nCredit limit increase'' failed: connection reset', null, 'transient'),
    (e'story \u201cCredit limit increase\u201d failed: connection reset', null, 'transient'),
    (e'stray " here\nconnection reset by "peer"', null, 'transient')
) as sample (message, status, class);

select is(mend.fingerprint(format(form, 'alice', 'x')), mend.fingerprint(format(form, 'ann lee', 'my y')), form)
from unnest(array[
        e'no story \u201c%s\u201d', e'no story \u2018%s\u2019', e'cannot open C:\\Users\\%s\\My Files\\%s.csv: in use'
    ]) as form;
select is(mend.fingerprint('no s3://b/alice/x.csv'), mend.fingerprint('no s3://b/bob/y.csv'), 'an object''s path');
select isnt(
    mend.fingerprint(e'C:\\a b\\x.csv is locked'), mend.fingerprint(e'C:\\a b\\x.csv is missing'), 'a path ends'
);
select isnt(mend.fingerprint(format(form, 'foo')), mend.fingerprint(format(form, 'bar')), form)
from unnest(array['NameError: name ''%s'' is not defined', 'ImportError: cannot import name ''%s''']) as form;

select is(mend._headline(null), null, 'no message has no headline');

select * from finish();
rollback;
