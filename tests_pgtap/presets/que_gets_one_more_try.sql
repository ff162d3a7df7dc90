-- Que's table, whose jobs are deleted or marked when they succeed.
begin;
select no_plan();
set local client_min_messages = warning;

create table que_jobs (
    id bigint primary key,
    job_class text not null,
    args jsonb not null default '[]',
    run_at timestamptz,
    error_count integer not null default 15,
    last_error_message text default 'Mail::Refused: no stamps',
    last_error_backtrace text default 'mailer.rb:7',
    finished_at timestamptz,
    expired_at timestamptz default mend.now()
);
select mend.watch('jobs', 'que_jobs');

insert into que_jobs (id, job_class, args)
values (1, 'SendMail', '[]'), (2, 'ActiveJob::QueueAdapters::QueAdapter::JobWrapper', '[{"job_class": "MailJob"}]');
select test.poll();
select bag_eq(
    'select step, message, error_type, traceback from mend.failures',
    $$ values
        ('SendMail', 'Mail::Refused: no stamps', 'Mail::Refused', 'mailer.rb:7'),
        ('MailJob', 'Mail::Refused: no stamps', 'Mail::Refused', 'mailer.rb:7') $$,
    'the error is read, and the class of an Active Job is unwrapped'
);

select test.poll('1 hour');
select results_eq(
    'select distinct expired_at, run_at, error_count from que_jobs', 'values (null::timestamptz, now(), 15)',
    'they are due, with their retries still used up'
);

delete from que_jobs where id = 1;
update que_jobs set finished_at = mend.now();
select test.poll();
select is(array[test.state('1'), test.state('2')], '{succeeded,succeeded}', 'either way of finishing is a success');

select * from finish();
rollback;
