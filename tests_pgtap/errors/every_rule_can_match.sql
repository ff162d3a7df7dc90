begin;
select plan(2);

create temporary view rule as
select
    coalesce(nullif(replace(filed.value ->> i, '%', ''), ''), 'HTTP ' || filed.key) as message,
    case when filed.value ->> i + 1 is not null then filed.value ->> i + 2 end as class
from jsonb_each(mend._rule_index()) as filed
cross join generate_series(0, jsonb_array_length(filed.value) - 1, 4) as i;

select is_empty('select message from rule where class is null', 'every weight and class is a known one');
select is_empty(
    $$
    select rule.class, got from rule, mend._builtin_rule(message, null, null, null) as got
    where rule.class <> coalesce(got.class, 'unknown')
    $$,
    'no rule is hidden by a rule of another class'
);

select * from finish();
rollback;
