-- Symfony Messenger's table. Its worker is run in python/tests/libraries, on each format of message.
begin;
select no_plan();
set local client_min_messages = error;

create table messenger_messages (
    id bigint primary key,
    body text not null,
    headers text not null default '[]',
    queue_name varchar(190) not null default 'failed',
    created_at timestamp(0) not null default (mend.now() at time zone 'UTC'),
    available_at timestamp(0),
    delivered_at timestamp(0)
);

-- The outline of an envelope as PHP serializes and escapes it, without its namespaces and true lengths.
create function pg_temp.envelope(transport text, first_failed text, error text default 'no stamps') returns text
language sql as $$
    select replace(regexp_replace(concat(
        'O:36:"Envelope":2:{s:1:"~Envelope~stamps";a:3:{',
        's:1:"ErrorDetailsStamp";a:2:{i:0;O:1:"ErrorDetailsStamp":1:{',
        's:1:"~ErrorDetailsStamp~exceptionMessage";s:1:"an earlier one";}',
        'i:1;O:1:"ErrorDetailsStamp":2:{s:1:"~ErrorDetailsStamp~exceptionMessage";s:1:"', error, '";',
        's:1:"~ErrorDetailsStamp~exceptionClass";s:1:"App\Refused";}}',
        's:1:"RedeliveryStamp";a:1:{i:0;O:1:"RedeliveryStamp":1:{s:1:"~RedeliveryStamp~redeliveredAt";',
        'O:17:"DateTimeImmutable":1:{s:4:"date";s:26:"2030-01-01 ', first_failed, '";}}}',
        's:1:"SentToFailureTransportStamp";a:1:{i:0;O:1:"SentToFailureTransportStamp":1:{',
        's:1:"~SentToFailureTransportStamp~originalReceiverName";s:1:"', transport, '";}}}',
        's:1:"~Envelope~message";O:8:"App\Send":0:{}}'), '(["''\\])', '\\\1', 'g'), '~', '\0');
$$;

select mend.watch('jobs', 'messenger_messages');
insert into messenger_messages (id, body)
values (1, pg_temp.envelope('async', '00:00:00.1', 'App\Box "é"; it''s full'));
select test.poll(), test.poll('1 hour');
select results_eq(
    'select message, error_type, step from mend.failures',
    $$ values ('App\Box "é"; it''s full', 'App\Refused', 'App\Send') $$, 'the last error is read'
);
select is((select queue_name from messenger_messages), 'failed', 'by default the message stays where it is');
delete from messenger_messages;
select test.poll('1 hour');
select is_empty('select 1 from mend.dead_letters', 'and a retry with Messenger''s own command closes its task');

select mend.watch('jobs', 'messenger_messages', retry => true, deleted_means => 'done');
insert into messenger_messages (id, queue_name, body, headers)
values
(2, 'failed', pg_temp.envelope('async', '00:00:00.2'), '[]'),
(3, 'graveyard', pg_temp.envelope('mail', '00:00:00.3'), '[]'),
(4, 'failed', pg_temp.envelope('async', '00:00:00.4'), '{"Body-Sign":"0a1b"}'),
(5, 'failed', 'another format', '[]');
select test.poll(), test.poll('1 hour');
select results_eq(
    'select queue_name::text from messenger_messages order by id', '{default,mail,failed,failed}'::text[],
    'when asked, each goes to its transport''s queue, unless it is signed or cannot be read'
);

delete from messenger_messages where id in (2, 3);
insert into messenger_messages (id, body) values (6, pg_temp.envelope('mail', '00:00:00.3'));
select test.poll();
select is(test.state('2030-01-01 00:00:00.2'), 'succeeded', 'a message that leaves the table has succeeded');
select is(
    (select count(*) from mend.failures where task_id = test.id('2030-01-01 00:00:00.3')), 2::bigint,
    'and a copy that comes back under a new id is the same task'
);

select * from finish();
rollback;
