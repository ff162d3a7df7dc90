-- One row for each cause, whether or not the poller has saved the fingerprints yet.
begin;
select no_plan();

select test.queue('q'), test.queue('other');
select mend.report_failure('q', 'a', 'timed out after 31 ms', 'ReadTimeout', org => 'acme');
select test.advance('1 min');
select
    mend.report_failure('q', 'a', 'timed out after 32 ms', 'ReadTimeout', org => 'acme'),
    mend.report_failure('q', 'b', 'timed out after 33 ms', 'ReadTimeout', org => 'globex'),
    mend.report_failure('q', 'b', 'boom', org => 'globex'),
    mend.report_failure('other', 'c', null);
select test.advance('4 min');
select mend.report_success('q', 'a', 'acme');

create table unsaved as select * from mend.causes();
select results_eq(
    $$select message, class, tasks::integer, orgs::integer, failures::integer, recovered::integer, recovered_after,
        last_at - first_at from mend.causes('q')$$,
    $$values ('ReadTimeout: timed out after 33 ms', 'timeout', 2, 2, 3, 1, interval '5 min', interval '1 min'),
        ('boom', 'unknown', 1, 1, 1, 0, null, '0')$$,
    'ids do not split a cause, and the one that hit most tasks is first'
);
select set_eq('select queue, fingerprint from unsaved', 'select queue, fingerprint from mend.failures', 'every queue');
select is((select orgs from unsaved where queue = 'other'), 0::bigint, 'tasks with no org have none');
select is(
    array(select failures from mend.causes('q', mend.now() - interval '4 min')), '{2,1}', '`since` cuts the history'
);
select is_empty($$select * from mend.causes('q', mend.now())$$, 'to nothing, if need be');

select is_empty('select * from mend.poll(2)', 'a poll does not report the fingerprints that it saves');
select is((select count(fingerprint) from mend._failure), 2::bigint, 'and saves no more than max_tasks');
select results_eq('select * from mend.causes()', 'table unsaved', 'the answer is the same with some saved');
select test.poll();
select is_empty(
    $$select * from mend._failure
    where fingerprint is distinct from mend.fingerprint(message, error_type, code, http_status)$$,
    'the next poll saves the rest'
);
select results_eq('select * from mend.causes()', 'table unsaved', 'and the answer is the same again');

select mend.set_rule('q', 'wide', 'transient', 'timed out', priority => 9);
select mend.set_rule('q', 'one', 'permanent', fingerprint => mend.fingerprint('timed out after 1 ms', 'ReadTimeout'));
select is(mend.classify('timed out after 9 ms', 'ReadTimeout', queue => 'q'), 'permanent', 'a rule can name a cause');
select is(mend.classify('timed out in a queue', 'ReadTimeout', queue => 'q'), 'transient', 'and touches no other');

select throws_ok($$select mend.set_rule('q', 'r', 'permanent', fingerprint => 'x')$$, '22023', null, 'no fingerprint');
select throws_ok($$select mend.advise('q', 'timed out')$$, '22023', null, 'nor for advise');
select throws_ok($$select mend.causes('nope')$$, 'MN002', null, 'the queue must exist');
select throws_ok($$select mend.advise('nope')$$, 'MN002', null, 'for advise too');

select * from finish();
rollback;
