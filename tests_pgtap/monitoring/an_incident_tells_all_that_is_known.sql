-- The cause, an example, the spread, what began with it, its history and what to type; each within the caller's scopes.
begin;
select no_plan();
\ir ../access/tenants.psql

create function pg_temp.break(key text, org text, site text default null) returns void language sql as $$
    select mend.report_failure(
        'hooks', key, '''secret_id''', error_type => 'KeyError', traceback => 'in send, for ' || key, step => 'sign',
        payload => jsonb_build_object('for', key), class => 'permanent', org => org, site => site);
$$;
create function pg_temp.says(key text, variadic path text[]) returns text language sql as $$
    select mend.incident((test.task(key)).incident_id) #>> path;
$$;

select test.queue('hooks'), test.queue('mail');
select pg_temp.break('old', 'acme', 'north');
select is(pg_temp.says('old', 'history', 'summary'), 'No earlier incident had this cause.', 'a new cause');
select test.advance('1 hour'), mend.redrive(queue => 'hooks', reason => 'rolled back');
select test.work('hooks');
select is(pg_temp.says('old', 'state'), 'closed', 'a closed incident can be read');
select is(pg_temp.says('old', 'tasks'), '1', 'with the tasks that it held');
select is(pg_temp.says('old', 'next', '0', 'command'), 'pg-mend explain ' || test.id('old'), 'and nothing to redrive');

select test.advance('2 days');
select mend.report_failure('mail', 'usual 1', 'mailbox 1 is full');
select test.advance('2 hours');
select pg_temp.break('a1', 'acme', 'north');
select mend.report_failure('mail', 'usual 2', 'mailbox 2 is full');
select mend.report_failure('mail', 'retried', 'vault is sealed', org => 'acme');
select test.advance('3 min');
select pg_temp.break('a2', 'acme', 'south'), pg_temp.break('g1', 'globex'), test.bury('mail', 'dead', 'no template');
select test.advance('1 hour');
select test.bury('mail', 'late', 'long after');

select is(pg_temp.says('a1', 'cause'), $$KeyError: 'secret_id'$$, 'the cause has its type');
select is(pg_temp.says('a1', 'example', 'traceback'), 'in send, for a1', 'a real traceback');
select is(pg_temp.says('a1', 'example', 'payload', 'for'), 'a1', 'and its payload');
select alike(pg_temp.says('a1', 'summary'), '%holds 3 tasks in 2 orgs, and first failed 1 h ago%', 'all orgs count');
select is(
    jsonb_path_query_array(pg_temp.says('a1', 'over_time')::jsonb, '$[*].failures'), '[1, 0, 0, 2]',
    'failures by the minute'
);
select is(jsonb_path_query_array(pg_temp.says('a1', 'by_org')::jsonb, '$[*].tasks'), '[2, 1]', 'tasks by org');
select is(pg_temp.says('a1', 'by_step')::jsonb, '[{"step": "sign", "failures": 3}]', 'failures by step');
select is(
    jsonb_path_query_array(pg_temp.says('a1', 'began_with')::jsonb, '$.nearest[*].cause'),
    '["vault is sealed", "no template"]', 'what began then, with or without an incident, but not the usual or the late'
);
select alike(
    pg_temp.says('a1', 'history', 'summary'),
    '1 earlier incident had this cause. % after 1 h. The last action was redrive by % ("rolled back"). % succeeded.',
    'what ended it last time'
);
select alike(
    pg_temp.says('a1', 'next', '2', 'command'), 'pg-mend redrive -i % --all-orgs --canary 1', 'one command for all orgs'
);

select test.login('south', 'viewer', 'acme', 'south');
create function pg_temp.reads(login text, key text) returns text language sql as $$
    select test.answer(login, format('select mend.incident(%s)', (test.task(key)).incident_id));
$$;
select alike(pg_temp.reads('globex_admin', 'g1'), '%holds 1 task in org globex%', 'a tenant counts their own');
select doesnt_match(
    pg_temp.reads('globex_admin', 'g1'), 'acme|for a|vault|template|rolled back|all-orgs', 'and reads nothing of others'
);
select alike(
    pg_temp.reads('globex_admin', 'a1'),
    format('MN002 incident %% does not exist %%Nearest open incident: %s.', (test.task('g1')).incident_id),
    'another''s incident reads as missing, and only their own are near'
);
select alike(pg_temp.reads('south', 'a2'), '%in send, for a2%holds 1 task in org acme%', 'a site has its own example');
select doesnt_match(pg_temp.reads('south', 'a2'), '"a1"|for a1|globex|vault|rolled back', 'and nothing of other sites');

select mend.resolve(array[test.id('a1')]);
select is(pg_temp.says('a2', 'example', 'key'), 'a2', 'the example is a task that is still in it');
delete from mend._failure;
select is(pg_temp.says('a2', 'cause'), 'No message is stored.', 'it outlives its failures');
select throws_ok('select mend.incident(null)', 'MN002', null, 'an id is needed');

select * from finish();
rollback;
