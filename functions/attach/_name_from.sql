-- An expression as an org, a site or a kind of job: made fit to store, since a row cannot be refused for it.
create or replace function mend._name_from(given text) returns text
language sql stable as $$
    select format($sql$nullif(left(replace(%s, chr(31), ' '), 200), '')$sql$, mend._expression(given, 'text'));
$$;
