-- Indexing the built-in rules takes some 50 ms, which each new connection would pay at its first failure.
-- So the installer does it once, and keeps the result as a constant that the planner folds into its caller.
-- It is spread over many lines, because some tools that read dumps stop at a line of 64 kB.
do $$
begin
    execute format(
        'create or replace function mend._rule_index() returns jsonb language sql immutable parallel safe as %L',
        format('select %L::pg_catalog.jsonb', jsonb_pretty(mend._index_rules())));
end;
$$;
