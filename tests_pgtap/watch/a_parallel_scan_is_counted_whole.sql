begin;
select no_plan();

create table big (id integer, status text) with (parallel_workers = 2);
insert into big select generate_series(1, 200000), 'done';
analyze big;
set local parallel_setup_cost = 0;
set local parallel_tuple_cost = 0;
set local client_min_messages = error;
select mend.watch('big', 'big', failed_when => $$status = 'failed'$$, retry => false);
select test.poll();
select is((select rows_read from mend.watches), 200000::bigint, 'rows_read includes what parallel workers read');

select * from finish();
rollback;
