begin;
select plan(13);

create temporary table sample (class text, message text);
insert into sample values
('unknown', 'NoMethodError: undefined method timeout for nil'),
('unknown', '** (FunctionClauseError) no function clause matching in Billing.quota/1'),
('unknown', 'System.Collections.Generic.KeyNotFoundException: credentials'),
('unknown', 'java.lang.ClassCastException: Timeout cannot be cast to Duration'),
('unknown', 'DivisionByZeroError: Division by zero'),
('unknown', 'KeyError: ''timeout'''),
('unknown', 'TypeError: get() got an unexpected keyword argument ''timeout'''),
('unknown', 'Cannot read properties of undefined (reading ''id'')'),
('unknown', 'Expecting value: line 1 column 1 (char 0)'),
('unknown', 'No such file or directory: ''/mnt/share/a.csv'''),
('unknown', 'customer not found'),
('unknown', 'invalid state'),
('unknown', '');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
