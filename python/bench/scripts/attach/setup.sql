create table jobs (id bigint primary key, status text not null, error text, body text);
create table plain_jobs (like jobs including all);
create table simple_jobs (like jobs including all);
grant select, update on jobs, plain_jobs, simple_jobs to worker;

-- The least that any capture by a row trigger could cost. It never fires.
create trigger simplest after update on simple_jobs
for each row when (new.status = 'failed') execute function suppress_redundant_updates_trigger();

select mend.attach('jobs', 'jobs', error_column => 'error', run_as => 'worker');
select mend.set_policy('jobs', delay => '0');
