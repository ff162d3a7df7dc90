-- One label of a Prometheus sample. The format has just these three escapes.
create or replace function mend._label(name text, value text) returns text
language sql immutable as $$
    select name || '="' || replace(replace(replace(value, e'\\', e'\\\\'), '"', e'\\"'), e'\n', e'\\n') || '"';
$$;
