begin;
select no_plan();

select test.outbox(), mend.detach('outbox');
select test.give_up('{1,2,3}'), test.advance('10 min');
select test.outbox();
select test.give_up('{4}');
select test.poll('1 s');

update outbox set kind = 'invoice' where id = 1;
update outbox set last_error = null where id = 2;
select is(test.poll(), '{}', 'an edit of another column, or an erased error, says nothing new');

update outbox set last_error = 'boom (see the ticket)' where id = 4;
select is(test.poll(), '{}', 'an edit spends no attempt of a row that waits for its retry');

update outbox set last_error = 'boom (see the ticket)' where id = 3;
select test.poll();
select test.poll('5 min');
select is(test.given_up(), '{1,2,3}', 'an old failure with another error is not requeued');
select is(
    (select reason from mend.dead_letters where key = '3'), 'uncertain',
    'but it may have been run again, so a person hears of it'
);

select * from finish();
rollback;
