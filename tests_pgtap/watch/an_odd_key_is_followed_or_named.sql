begin;
select no_plan();
set local client_min_messages = error;

create table lists (id integer[] primary key, status text);
create table pairs (a integer, b text, status text);
create table names (id text primary key, status text);
select
    mend.watch(
        t, t::regclass, key_from => k, failed_when => $$status = 'failed'$$, done_when => $$status = 'done'$$,
        retry_set => $$status = 'new'$$
    )
from (values ('lists', 'id'), ('pairs', 'a, b'), ('names', 'id')) as v (t, k);
insert into lists values ('{1,2}', 'failed'), ('{3}', 'failed');
insert into pairs values (1, null, 'failed'), (1, '', 'failed');
insert into names values ('', 'failed');
select test.poll();
select is(test.poll('5 min'), '{"requeued": 3}', 'an array is a key, and so is one with an empty part');
select results_eq(
    'select queue from mend.watches where problem is not null order by 1', array['names', 'pairs'],
    'a key that is empty or has a null in it is a problem of its watch'
);
select matches(
    (select h::text from mend.health() as h where h::text like '(sources,%'),
    'pairs: failed rows with an empty or null key are not followed: 1', 'which health names'
);

delete from pairs;
delete from names;
select test.poll();
select is_empty('select from mend.watches where problem is not null', 'until the row is dealt with');

select * from finish();
rollback;
