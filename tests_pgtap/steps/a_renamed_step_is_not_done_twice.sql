begin;
select no_plan();

create function public.pay(payload jsonb) returns void language sql as 'select';
select test.queue('q'), mend.set_steps('q', '{pay,ship}', '{pay,pay}');
select mend.enqueue('q', key => 'k'), test.claim('q'), test.checkpoint('k', 'pay');

select throws_like(
    $$ select mend.set_steps('q', '{charge,ship}', '{pay,pay}') $$, '%''pay'' cannot be replaced: 1 open task has%',
    'a step that an open task has done keeps its name'
);
select lives_ok($$ select mend.set_steps('q', '{pay,send}', '{pay,pay}') $$, 'any other can be renamed');
select lives_ok($$ select mend.set_steps('q', '{pay,send,thank}', '{pay,pay,pay}') $$, 'a step can be added');
select lives_ok($$ select mend.set_steps('q', '{send,thank}', '{pay,pay}') $$, 'or removed');

select * from finish();
rollback;
