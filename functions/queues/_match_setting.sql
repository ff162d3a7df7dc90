-- The condition that picks a row `s` of settings, given its identity as $1. It names the columns by which an index
-- finds that row, or else each call would read the settings of every queue and org.
create or replace function mend._match_setting(identity jsonb) returns text
language sql stable as $$
    select concat(
        (
            select string_agg(format('s.%1$I = ($1 ->> %1$L)::bigint and ', k.name), '')
            from unnest('{queue_id,breaker_id,limit_id}'::text[]) as k (name)
            where identity ? k.name
        ),
        case when identity ? 'org' then $sql$s.scope = mend._scope($1 ->> 'org', $1 ->> 'site') and $sql$ end,
        'to_jsonb(s) @> $1'
    );
$$;
