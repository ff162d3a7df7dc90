begin;
select no_plan();

create table blobs (id bytea primary key, status text);
create table floats (id double precision primary key, status text);
select mend.attach('blobs', 'blobs'), mend.attach('floats', 'floats');

set local bytea_output = 'escape';
set local extra_float_digits = 0;
insert into blobs values ('\x00ff', 'failed');
insert into floats values (0.1::double precision + 0.2, 'failed');
select is(test.poll(), '{}', 'a poller with the same settings finds nothing new');
reset bytea_output;
reset extra_float_digits;
select is(test.poll(), '{}', 'nor does one with others');
select set_eq('select key from mend.tasks', array['\x00ff', '0.30000000000000004'], 'keys have the default form');

select * from finish();
rollback;
