-- The table of Odoo's queue_job.
begin;
select no_plan();

create table queue_job (
    id integer primary key,
    uuid varchar not null default gen_random_uuid(),
    name varchar default 'Export invoice 7',
    model_name varchar default 'account.move',
    method_name varchar default 'export_record',
    func_string varchar,
    state varchar not null,
    exc_name varchar,
    exc_message varchar,
    exc_info text,
    date_enqueued timestamp,
    date_started timestamp default (mend.now() at time zone 'UTC'),
    date_done timestamp,
    retry integer default 5,
    max_retries integer default 5,
    worker_pid integer default 99
);
set local timezone = 'Asia/Tokyo';
select mend.watch('jobs', 'queue_job', stuck_after => '1 hour');

insert into queue_job (id, state, exc_name, exc_message) values (1, 'failed', 'shop.Refused', 'no stamps');
insert into queue_job (id, state) values (2, 'started'), (3, 'wait_dependencies');
select test.poll();
select results_eq(
    'select message, error_type, step from mend.failures',
    $$ values ('no stamps', 'shop.Refused', 'account.move.export_record') $$, 'its error is read'
);

select test.poll('2 hours'), test.poll('1 hour');
select results_eq(
    'select id, state::text, retry, worker_pid from queue_job order by id',
    $$ values (1, 'pending', 5, null), (2, 'pending', 5, null), (3, 'wait_dependencies', 5, 99) $$,
    'a failed job and a stuck one are pending, with their tries still counted'
);

update queue_job set state = case id when 1 then 'done' else 'cancelled' end;
select test.poll();
select is(array[test.state('1'), test.state('2')], '{succeeded,cancelled}', 'and their outcomes are followed');

select * from finish();
rollback;
