begin;
select plan(15);

create temporary table sample (class text, message text);
insert into sample values
('unknown', 'order 404 could not be priced'),
('unknown', 'import stopped at line 503'),
('unknown', 'query returned 404 rows'),
('unknown', '404 widgets were left over'),
('unknown', 'Error: 400 labels were not printed'),
('unknown', 'nothing listens on port 429'),
('unknown', 'process ended with exit code 404'),
('unknown', 'no branch for zip code 23505'),
('unknown', 'invoice INV-422-17 has no lines'),
('unknown', 'got 410.5 as the total'),
('unknown', 'batch 500 of 502 was odd'),
('unknown', 'job 40001 stopped'),
('unknown', 'API gave no price for order id: 503'),
('unknown', 'KeyError: 503'),
('unknown', 'GET /orders/404 gave an odd answer');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
