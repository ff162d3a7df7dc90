create or replace function mend.classify(
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null,
    queue text default null,
    org text default null,
    site text default null
) returns text
language sql as $$
    select pg_catalog.split_part(mend._try_rules(message, error_type, code, http_status, queue, org, site), ' ', 1);
$$;

comment on function mend.classify is
'The class of an error: `transient`, `timeout`, `rate_limited`, `auth`, `quota`, `permanent` or '
'`unknown`. With `queue`, its own rules come first. Role: viewer.';
