begin;
select no_plan();

select test.outbox();
select mend.set_auto_redrive('outbox', every => '2 hours');
select test.give_up('{1}'), test.give_up('{2}', 'HTTP 404');
select test.poll(), test.poll('2 min'), test.poll('1 hour');
select test.give_up('{3}');
select test.poll(), test.poll('1 hour'), test.poll('1 min');
select isnt_empty('select from mend.redrives', 'an automatic redrive begins during the hold');
select is(test.given_up(), '{2,3}', 'and does not lift it');

select mend.unset_auto_redrive('outbox'), mend.watch('outbox', 'outbox');
select test.poll();
select is(test.given_up(), '{1}', 'registering again does');

select mend.watch('outbox', 'outbox', retry => false);
select test.poll('1 hour'), test.poll('36 hours');
select is(test.given_up(), '{1,2,3}', 'rows on trial are set back after the table has become an observed one');
select ok((select ok from mend.health() where name = 'stalled'), 'and such a table is never held');

select * from finish();
rollback;
