-- `runnable_when` is the worker's WHERE clause. It reads the server's clock, as a worker's does.
begin;
select no_plan();

create table mail (id integer primary key, status text, attempts integer, run_at timestamptz, error text);
select mend.watch(
    'mail', 'mail', failed_when => $$status = 'error'$$, done_when => $$status = 'sent'$$, error_from => 'error',
    runnable_when => $$status in ('new', 'error') and attempts < 3 and run_at <= CURRENT_TIMESTAMP -- now()$$,
    retry_set => 'attempts = attempts - 1'
);
select mend.set_policy('mail', jitter => 0);

insert into mail values
(1, 'error', 1, now(), 'boom'), (2, 'error', 2, now() + interval '30 days', 'boom'),
(3, 'error', 3, now(), 'boom'), (4, 'error', 9, now(), 'boom'), (5, 'error', 1, null, 'boom'),
(6, 'error', 1, 'infinity', 'boom'), (7, 'error', 3, now(), 'boom');
select test.poll();
select set_eq(
    $$ select key from mend.tasks where queue = 'mail' $$, array['3', '4', '5', '6', '7'],
    'a row that is runnable now or later is no failure, and one that never will be is'
);

update mail set attempts = 0 where id = 7;
create table before as select * from mail;
select is(test.poll('2 min') -> 'requeued', '1', 'a requeue that makes its row runnable is kept');
select set_eq(
    'select * from mail where id <> 3', 'select * from before where id <> 3',
    'the others are undone, and a row that the application retries is left to it'
);
select test.poll('10 min');
select results_eq(
    'select key, message, (test.task(key)).failures from mend.dead_letters order by key',
    $$ select key, 'its row could not be put back: the requeue does not make it meet runnable_when, and was undone', 2
    from unnest('{4,5,6}'::text[]) key $$,
    'each is a dead letter that says why, and is not tried again'
);
select alike(array_to_string(test.pages(), ''), '%runnable_when%', 'a person is told');

update mail set attempts = 3 where id in (1, 3);
select is(test.poll(), '{"failures_seen": 2}', 'a row fails when the application gives up, though its status stays');

select throws_like(
    $$ select mend.watch('mail', 'mail', runnable_when => 'tries < 3') $$, 'bad runnable_when: %"tries"%',
    'a mistake in the condition is named'
);

select * from finish();
rollback;
