-- Replaces the body of mend._rule_index with the index of the built-in rules, as a constant. Building the index takes
-- some 50 ms, which each new connection would otherwise pay at its first failure. The installer runs this file after
-- defining the functions, and the planner then folds the constant into its caller. The constant is spread over many
-- lines, because some tools that read dumps stop at a line of 64 kB.

do $$
begin
    execute format(
        'create or replace function mend._rule_index() returns jsonb language sql immutable parallel safe as %L',
        format('select %L::pg_catalog.jsonb', jsonb_pretty(mend._index_rules())));
end;
$$;
