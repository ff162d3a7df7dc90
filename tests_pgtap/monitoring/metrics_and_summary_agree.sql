begin;
select no_plan();

-- It has never failed.
select test.order('o');
select mend.cancel(test.id('o'));

select is((select compensating from mend.summary('orders')), 1::bigint, 'a cancelled task is being undone');
select alike(mend.metrics(), '%pg_mend_tasks{queue="orders",state="compensating"} 1%', 'in the metrics too');

select * from finish();
rollback;
