begin;
select no_plan();

create temporary table kept (id integer);
select pg_advisory_lock(1);
prepare kept as select 1;
select mend.save_session() as saved \gset

create temporary table added (id integer);
create temporary view added_view as select id from kept;
select pg_advisory_lock(2), pg_advisory_lock(2), pg_advisory_lock_shared(3, 4);
prepare added as select 2;
select mend.restore_session(:'saved');

select set_eq(
    $$ select relname::text from pg_class where relnamespace = pg_my_temp_schema() and relname ~ '^(kept|added)' $$,
    array['kept'], 'only the temporary tables and views that came later are dropped'
);
select set_eq(
    $$ select objid::integer from pg_locks where locktype = 'advisory' and pid = pg_backend_pid() $$,
    array[1], 'later advisory locks are released, however often they were taken'
);
select set_eq('select name from pg_prepared_statements', array['kept'], 'and later statements are deallocated');
select throws_ok(
    $$ select mend.restore_session('{}') $$, '22023', 'saved must be a result of mend.save_session',
    'anything else is refused'
);

select * from finish();
rollback;
