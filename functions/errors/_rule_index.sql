-- The installer replaces this body with its result: see sql/rule_index.sql.
create or replace function mend._rule_index() returns jsonb
language sql immutable parallel safe as $$
    select mend._index_rules();
$$;
