create table jobs (id bigint primary key, status text not null, error text, failed_at timestamptz, body text);
create index on jobs (failed_at) where status = 'failed';
create table plain_jobs (like jobs including all);
grant select, update on jobs, plain_jobs to worker;
select mend.grant_access('worker', 'admin');
