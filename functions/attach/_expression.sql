-- One of a registrant's expressions, fit to stand inside a statement. The line break ends a comment.
create or replace function mend._expression(given text, type_name text, otherwise text default 'null') returns text
language sql immutable as $$
    select '(' || coalesce(given, otherwise) || e'\n)::' || type_name;
$$;
