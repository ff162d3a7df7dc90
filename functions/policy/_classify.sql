-- '<class> <rule>' for an error, or just 'unknown'.
create or replace function mend._classify(q mend._queue, e mend._report, for_org text, for_site text) returns text
language sql stable as $$
    select coalesce(
        e.class || ' given by the caller',
        case when q.has_rules then mend._users_rule(q, e, for_org, for_site) end,
        e.matched,
        mend._builtin_rule(e.message, e.error_type, e.code, e.http_status),
        'unknown'
    );
$$;
