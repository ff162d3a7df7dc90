-- Input that is legal, but most likely not what was meant.
begin;
select no_plan();

select mend.create_queue('h');
select throws_ok($$select mend.create_queue('h ')$$, '22023', $$bad queue: 'h '$$, 'a padded name is no new queue');

select * from finish();
rollback;
