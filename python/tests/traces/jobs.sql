-- Failing statements, run through psql by record.py.
\getenv id ID
\getenv email EMAIL
create function pg_temp.run(query text) returns void language plpgsql as $$ begin execute query; end $$;

\warn @@ missing_column unknown -
select rate_limits from quota where customer_id = :id;
\warn @@ missing_function unknown -
select pg_temp.run(format('select reset_quota(%s, ''timeout'')', :id));
\warn @@ misleading_key permanent -
insert into customers select :id + n, 'permission denied for ' || :'email' from generate_series(1, 2) n;
\warn @@ denied auth -
select pg_temp.run(format('select count(*) as deadlock from payouts where id = %s', :id));
\warn @@ statement_timeout timeout -
set statement_timeout = 100;
do $$ begin perform pg_sleep(2), (select max(rate_limit) from quota); end $$;
