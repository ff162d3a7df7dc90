begin;
select plan(2);

create temporary view rule as
select
    coalesce(nullif(replace(filed.value ->> i, '%', ''), ''), 'HTTP ' || filed.key) as message,
    substr(filed.value ->> i + 1, 4) as answer
from jsonb_each(mend._rule_index()) as filed
cross join generate_series(0, jsonb_array_length(filed.value) - 1, 2) as i;

select is_empty('select message from rule where answer is null', 'every weight and class is a known one');
select is_empty(
    $$
    select answer, got from rule, mend._builtin_rule(message, null, null, null) as got
    where split_part(answer, ' ', 1) <> coalesce(split_part(got, ' ', 1), 'unknown')
    $$,
    'no rule is hidden by a rule of another class'
);

select * from finish();
rollback;
