create or replace function mend.set_rule(
    queue text,
    name text,
    class text default null,
    pattern text default null,
    error_type text default null,
    code text default null,
    http_status integer default null,
    priority integer default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null,
    fingerprint text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    others constant text[] := array(
        select r.name from mend._rule r where r.queue_id = q.queue_id and r.scope = mend._scope(q.org, q.site));
begin
    perform mend._at_most('the number of rules', cardinality(array_remove(others, name)) + 1, 100);
    perform
        mend._require(class is not null or name = any (others), 'class', class, 'given for a new rule'),
        mend._require(mend._fold(class) ~ '^[a-z][a-z0-9_]{0,62}$', 'class', class, 'a word of letters, digits and _'),
        mend._require('class' <> all (reset), 'reset', 'class'::text, 'a field that has a default'),
        mend._require(http_status between 100 and 599, 'http_status', http_status, 'from 100 to 599'),
        mend._check_fingerprint(fingerprint),
        mend._check_pattern(pattern);

    perform mend._set(
        'set_rule', 'mend._rule', q, jsonb_build_object('name', mend._name(coalesce(name, ''), 'name')),
        jsonb_build_object(
            'class', mend._fold(class),
            'pattern', pattern,
            'error_type', mend._name(error_type, 'error_type'),
            'code', mend._name(code, 'code'),
            'http_status', http_status,
            'fingerprint', fingerprint,
            'priority', priority
        ),
        reset, reason);
end;
$$;

comment on function mend.set_rule is
'Gives `class` to errors that meet every condition named, ahead of the built-in rules. `pattern` is a '
'regular expression, matched without case against the first 2,000 characters. `fingerprint` names one '
'cause, as `causes` lists it. Narrower scopes go first, then rules with a `fingerprint`, '
'then higher `priority`. A new class is retried like `unknown` until a policy names it; a rule with no '
'condition only declares its class. Role: admin.';
