create or replace function mend.matching_rule(
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    queue text default null,
    org text default null,
    site text default null
) returns table (class text, rule text)
language sql set search_path = pg_catalog, pg_temp as $$
    select split_part(answer, ' ', 1), substring(answer from ' (.+)')
    from mend._try_rules(message, error_type, code, http_status, queue, org, site) as answer;
$$;

comment on function mend.matching_rule is
'The class of an error and the name of the rule that gave it; no rule for `unknown`. Role: viewer.';
