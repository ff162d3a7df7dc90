-- A queue's own rules and classes.
begin;
select no_plan();

select test.queue('q'), test.queue('other');
select mend.set_rule('q', 'declined', 'Card_Declined', pattern => 'card (was )?declined');
select mend.set_rule('q', 'flaky 404', 'transient', http_status => 404, error_type => 'NotFound');
select mend.set_rule('q', 'by code', 'quota', code => 'E42');

select is(mend.classify('Your CARD was declined', queue => 'q'), 'card_declined', 'a rule adds a class');
select isnt(mend.classify('Your CARD was declined', queue => 'other'), 'card_declined', 'for its queue alone');
select is(mend.classify('x', 'api.NotFound', null, 404, 'q'), 'transient', 'it comes before the built-in rules');
select is(mend.classify('x', 'Other', null, 404, 'q'), 'permanent', 'only when every condition holds');
select is((select rule from mend.matching_rule('x', code => 'e42', queue => 'q')), 'by code', 'and it is named');
select results_eq($$ select * from mend.matching_rule('zzz') $$, $$ values ('unknown', null) $$, 'or none is');

select mend.set_rule('q', 'urgent', 'timeout', pattern => 'declined', priority => 1);
select is(mend.classify('card declined', queue => 'q'), 'timeout', 'a higher priority goes first');
select mend.set_rule('q', 'ours', 'auth', pattern => 'declined', org => 'a');
select is(mend.classify('card declined', queue => 'q', org => 'a'), 'auth', 'after an org''s own rule');
select mend.unset_rule('q', 'urgent');

select mend.set_policy('q', class => 'card_declined', delay => '9 min');
select mend.report_failure('q', 'k', 'card declined');
select is(test.wait('k'), '9 min', 'a policy can name the new class');
select is((select rule from mend.failures), 'declined', 'and the failure keeps the rule');

select
    throws_ok(
        format($$ select mend.set_rule('q', 'bad', 'timeout', %L) $$, pattern), '22023', null,
        'refused: ' || left(pattern, 20)
    )
from
    unnest(array[
        '(', '', '(a*)*\1', '(?=a)b', '(a{200}){200}', '(((a+){9}){9}){9}', 'a{255}b{255}', repeat('a', 501),
        repeat(e'(\\y|a)', 16), repeat(e'\\y(a|)', 16)
    ]) as pattern;
select lives_ok(
    format($$ select mend.set_rule('q', 'words', 'timeout', %L) $$, repeat(e'\\yword\\y|', 20) || 'last'),
    'any number of whole words is fine'
);
select throws_ok($$ select mend.set_rule('q', 'new') $$, '22023', null, 'a new rule needs a class');

update mend._rule set pattern = '(' where name = 'declined';
select is(
    (mend.report_failure('q', 'k2', 'connection reset by peer')).class, 'transient',
    'a broken pattern blocks no report'
);

select * from finish();
rollback;
