begin;
select no_plan();
set local client_min_messages = error;

select test.outbox();
select
    throws_like(format($$select mend.watch('outbox', 'outbox', %s => %L)$$, argument, given), message, given)
from (
    values
    ('failed_when', 'gave_up is not null', 'bad failed_when: %column "gave_up" does not exist'),
    ('done_when', 'sent_at', 'bad done_when: %must be type boolean%'),
    ('only_when', 'true) or (true', 'bad only_when: %syntax error%'),
    ('only_when', ' ', 'bad only_when: %syntax error%'),
    ('cancelled_when', 'true); drop table outbox; select (true', 'bad cancelled_when: %'),
    ('error_from', 'max(last_error)', 'bad error_from: %aggregate%'),
    ('title_from', 'unnest(array[1, 2])', 'bad title_from: %set-returning%'),
    ('key_from', 'id, nothing', 'bad key_from: %'),
    ('failed_since', 'last_error', 'bad failed_since: %operator does not exist%'),
    ('retry_set', 'gave_up_at = null where true', 'bad retry_set: %syntax error%'),
    ('retry_set', 'gave_up_at = null; update outbox set id = id', 'bad retry_set: %more than one statement'),
    ('retry_function', 'nowhere', 'bad retry_function: %does not exist'),
    ('stuck_after', '1 min', 'bad running_since: NULL'),
    ('deleted_means', 'gone', 'bad deleted_means: %'),
    ('preset', 'sidekick', 'bad preset: %'),
    ('reset', '{retry_set}', 'bad retry_set: NULL'),
    ('reset', '{failed_when}', 'bad failed_when: NULL')
) as t (argument, given, message);
select throws_ok(
    $$ select mend.attach('outbox', 'outbox', status_column => 'kind') $$, 'MN003', null, 'one or the other'
);

select test.give_up('{1}');
select test.poll();
alter table outbox rename last_error to why;
update outbox set gave_up_at = mend.now() where id = 2;
select is(
    test.poll('2 min'), '{"drifted: outbox: error_from: column \"last_error\" does not exist": 0}',
    'an expression that breaks later is named by poll'
);
select alike(
    (select detail from mend.health() where name = 'sources' and not ok), 'outbox: error_from: %', 'and health'
);
select is((test.task('1')).attempt, 1, 'and costs no attempt');

update outbox set why = '0' where id = 2;
select mend.watch('outbox', 'outbox', error_from => '1 / why::integer');
select ok((select ok from mend.health() where name = 'sources'), 'watch puts it right');
select is(
    (select message from mend.dashboard where key = '2'), 'its error could not be read: division by zero',
    'and ingests what failed meanwhile, also a row that an expression raises on'
);

select mend.watch('outbox', 'outbox', done_when => '1 / (id - 20) > 9');
insert into outbox (id, gave_up_at) values (20, mend.now());
select is(
    test.poll(), '{"requeued": 1, "drifted: outbox: its rows could not be read: division by zero": 0}',
    'a condition that raises is named too, and due rows are still requeued'
);

select * from finish();
rollback;
