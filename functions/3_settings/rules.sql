-- A queue's own classification rules, and the function that gives every failure its class. A row of mend._rule gives a
-- class to the errors that meet its conditions, and the class may be one of the user's own making. mend._classify tries
-- those rules before the built-in ones of 2_errors/classify.sql. The public mend.classify and mend.matching_rule give
-- the same answer without recording a failure. For `offset 0`, see "Planner idioms" in docs/CONTRIBUTING.md.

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
    scope constant mend._scope := mend._scope_in(q, org, site);
    others constant text[] := array(
        select r.name from mend._rule r
        where r.queue_id = q.queue_id and r.scope = mend._scope_key(scope.org, scope.site));
begin
    perform mend._at_most('the number of rules', cardinality(array_remove(others, name)) + 1, 100);
    perform
        mend._require(class is not null or name = any (others), 'class', class, 'given for a new rule'),
        mend._require(mend._fold(class) ~ '^[a-z][a-z0-9_]{0,62}$', 'class', class, 'a word of letters, digits and _'),
        mend._require(
            not exists (select from unnest(reset) f where mend._fold(f) = 'class'), 'reset', 'class'::text,
            'a field that has a default'),
        mend._require(http_status between 100 and 599, 'http_status', http_status, 'from 100 to 599'),
        mend._check_fingerprint(fingerprint),
        mend._check_pattern(pattern);

    perform mend._set(
        'set_rule', 'mend._rule', q, scope, jsonb_build_object('name', mend._name(coalesce(name, ''), 'name')),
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

create or replace function mend.unset_rule(
    queue text,
    name text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return mend._unset('unset_rule', 'mend._rule', q, scope,
        jsonb_build_object('name', name), reason);
end;
$$;

comment on function mend.unset_rule is 'Removes a rule. Role: admin.';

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
    select (mend._try_rules(message, error_type, code, http_status, queue, org, site)).class;
$$;

comment on function mend.classify is
'The class of an error: `transient`, `timeout`, `rate_limited`, `auth`, `quota`, `permanent` or '
'`unknown`. With `queue`, its own rules come first. Role: viewer.';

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
    select c.class, c.rule from mend._try_rules(message, error_type, code, http_status, queue, org, site) as c;
$$;

comment on function mend.matching_rule is
'The class of an error and the name of the rule that gave it; no rule for `unknown`. Role: viewer.';

create or replace function mend._check_fingerprint(fingerprint text) returns void
language plpgsql stable as $$
begin
    perform mend._require(
        fingerprint collate "C" ~ '^[0-9a-f]{16}$', 'fingerprint', fingerprint,
        '16 hexadecimal digits, as mend.causes lists them');
end;
$$;

-- Refuses a pattern that is broken, or that could make the failure path slow. PostgreSQL's engine runs
-- in linear time except for back references and lookaround, and large counts make it slow to compile.
create or replace function mend._check_pattern(pattern text) returns void
language plpgsql stable as $$
declare
    unescaped constant text := replace(pattern, e'\\\\', '');
begin
    perform mend._require(length(pattern) between 1 and 500, 'pattern', pattern, 'from 1 to 500 characters');
    perform mend._require(
        unescaped !~ e'\\\\[1-9]|\\(\\?(?!:|i\\))|^\\*\\*\\*', 'pattern', pattern,
        'free of back references, lookaround and embedded options');
    perform mend._require(
        unescaped !~ e'\\)\\{[0-9]' and (
            select sum(coalesce(nullif(m[2], ''), m[1])::numeric)
            from regexp_matches(unescaped, e'\\{([0-9]+),?([0-9]*)\\}', 'g') m
        ) <= 100,
        'pattern', pattern, 'free of counts on groups, with its other {m,n} counts adding up to 100 at most');
    -- Each anchor that can meet another, with no text between them, doubles the time to compile.
    perform mend._require(
        regexp_count(
            regexp_replace(
                unescaped, $re$\[\^|(?:\\[yYmM]|\^)\w(?![?*{])|(?<!\\)\w(?:\\[yYmM]|\$)|\\[$^]$re$, ' ', 'g'),
            $re$\\[yYmMAZ]|[$^]$re$) <= 10,
        'pattern', pattern, 'free of all but ten anchors that touch no letter, such as a word boundary before a group');
    perform '' ~* pattern;
exception when invalid_regular_expression then
    perform mend._require(false, 'pattern', pattern, format('a regular expression (%s)', sqlerrm));
end;
$$;

-- The definer half of mend.classify and mend.matching_rule. It masks and cuts the error as a real failure would be, so
-- that the same rule matches.
create or replace function mend._try_rules(
    message text, error_type text, code text, http_status integer, queue text, org text, site text
) returns mend._classification
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q mend._queue;
    e mend._report;
begin
    if queue is null then
        perform mend._require_scopes('viewer');
    else
        q := mend._queue_for(queue, 'viewer', org, site);
    end if;

    e.message := mend._clean_message(message);
    e.error_type := error_type::varchar(200);
    e.code := code::varchar(200);
    e.http_status := http_status;
    return mend._classify(q, e, coalesce(q.org, org), coalesce(q.site, site));
end;
$$;

-- The class of an error, and the rule that gave it. A class that came with the failure is first, which is the
-- caller's or, as for an expired lease, pg_mend's own. Then come the queue's rules, and then the built-in rules, whose
-- answer may already be in `e.cached` from the error cache.
create or replace function mend._classify(q mend._queue, e mend._report, for_org text, for_site text)
returns mend._classification
language sql stable as $$
    select coalesce(
        case when e.class is not null then row(e.class, case
            when e.origin not in ('report', 'amendment') then 'given by pg_mend' else 'given by the caller'
        end)::mend._classification end,
        case when q.has_rules then mend._users_rule(q, e, for_org, for_site) end,
        e.cached,
        mend._builtin_rule(e.message, e.error_type, e.code, e.http_status),
        row('unknown', null)::mend._classification
    );
$$;

-- The first of a queue's own rules to match, or null.
create or replace function mend._users_rule(q mend._queue, e mend._report, for_org text, for_site text)
returns mend._classification
language plpgsql stable as $$
begin
    return (
        select row(r.class, r.name)::mend._classification
        from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (select * from mend._rule x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) r
        where num_nonnulls(r.pattern, r.error_type, r.code, r.http_status, r.fingerprint) > 0
            and (r.http_status is null or r.http_status = e.http_status)
            and (r.code is null or mend._fold(r.code) = mend._fold(e.code))
            and (r.error_type is null or r.error_type in (e.error_type, split_part(e.error_type, '.', -1)))
            and (r.pattern is null or left(e.message, 2000) ~* r.pattern)
            -- As a subquery the fingerprint is computed once, and only if a rule has one.
            and (r.fingerprint is null
                or r.fingerprint = (select mend.fingerprint(e.message, e.error_type, e.code, e.http_status)))
        order by r.site nulls last, r.org nulls last, r.fingerprint nulls last, r.priority desc, r.name
        limit 1
    );
exception when invalid_regular_expression then
    -- mend.set_rule has tested the pattern, but the regular expression engine can still give up on some text. Recording
    -- the failure matters more than applying the rule.
    return null;
end;
$$;

-- Checks a class that a caller named. It must be a built-in class, or one that a rule of the queue gives in this scope.
create or replace function mend._class(q mend._queue, scope mend._scope, given text) returns text
language plpgsql stable as $$
declare
    built_in constant text[] := array['transient', 'timeout', 'unknown', 'rate_limited', 'auth', 'quota', 'permanent'];
begin
    if given is null or given = any (built_in) then
        return given;
    end if;
    return mend._word(given, 'class', built_in || array(
        select distinct r.class from unnest(mend._enclosing(scope.org, scope.site)) o (scope)
        cross join lateral (select * from mend._rule x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) r
        where r.class <> all (built_in)
    ));
end;
$$;
