-- delayed_job keeps a job as YAML, in one of three shapes.
begin;
select no_plan();
set local client_min_messages = warning;

create table delayed_jobs (
    id serial primary key,
    handler text,
    attempts integer,
    last_error text default e'no stamps\nat all\n/app/mail.rb:7:in `perform''\n/app/run.rb:1:in `main''',
    run_at timestamp,
    locked_at timestamp,
    locked_by text,
    failed_at timestamp default '2030-01-01'
);
select mend.watch('jobs', 'delayed_jobs');

insert into delayed_jobs (handler)
values
(e'--- !ruby/object:ActiveJob::QueueAdapters::DelayedJobAdapter::JobWrapper\njob_data:\n  job_class: MailJob\n'),
(e'--- !ruby/object:Delayed::PerformableMethod\nobject: !ruby/class ''Shop''\nmethod_name: :restock\nargs: []\n'),
(e'--- !ruby/struct:Shop::Newsletter\ntext: hello\n');
select test.poll();
select bag_eq(
    'select step, message from mend.failures',
    $$ select unnest('{MailJob,restock,Shop::Newsletter}'::text[]), e'no stamps\nat all' $$,
    'each has its own kind, and an error without the backtrace'
);

select * from finish();
rollback;
