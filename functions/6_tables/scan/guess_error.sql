-- Guesses where a job table keeps its errors, from what its failed rows hold.

-- The `error_from` for a table, or null. A column counts if its name says that it holds errors, or if the failed rows
-- have text in it that reads like one. In a JSON column of any other name, a key counts by the same rule. Among those,
-- the one that most of the `failed_rows` fill wins.
create or replace function mend._guess_error(relation regclass, columns jsonb, failed_rows jsonb) returns text
language plpgsql stable as $$
declare
    -- An object under such a key is taken whole, since mend._from_json knows how to read one.
    error_key constant text := '(error|exception|failure)(s|_?(message|msg|reason))?$';
begin
    return (
        with recursive texts (name, role, category, path, value) as (
            select c.name, columns -> 'roles' ->> c.name, c.category, '{}'::text[],
                case when c.category = 'A' then r.value -> c.name -> -1 else r.value -> c.name end
            from mend._columns_of(relation) c left join jsonb_array_elements(failed_rows) r on true
            where c.category in ('S', 'J', 'A')
                and coalesce(columns -> 'roles' ->> c.name, '') not in ('status', 'kind', 'error_type', 'lock')
            union all
            select t.name, t.role, t.category, t.path || f.key, f.value
            from texts t
            cross join lateral (
                select * from jsonb_each(case jsonb_typeof(t.value) when 'object' then t.value end)
                union all
                select '-1', t.value -> -1 where jsonb_typeof(t.value) = 'array'
                limit 100
            ) f
            where t.category = 'J' and t.role is distinct from 'error' and cardinality(t.path) < 3
                and coalesce(t.path[cardinality(t.path)], '') !~* error_key
        ),
        places as (
            select t.name, t.role, t.category, t.path,
                count(*) filter (where t.value #>> '{}' not in ('', '{}', '[]')) as filled,
                count(*) filter (where (jsonb_typeof(t.value) = 'string' or t.category = 'A')
                    and left(t.value #>> '{}', 500) ~* mend._error_words()) as like_errors,
                case when t.path = '{}' then coalesce(t.role in ('error', 'reason', 'traceback'), false)
                    else t.path[cardinality(t.path)] ~* error_key
                end as is_named
            from texts t group by t.name, t.role, t.category, t.path
        )
        select case
            when p.category = 'A' then format('%1$I[array_upper(%1$I, 1)]', p.name)
            when p.path = '{}' then quote_ident(p.name)
            when cardinality(p.path) = 1 and p.path <> '{-1}' then format('%I ->> %L', p.name, p.path[1])
            else format('%I #>> %L', p.name, p.path)
        end
        from places p
        -- What a job was asked to do may speak of an error too, and is not one.
        where p.is_named or p.like_errors * 2 > p.filled and p.role is distinct from 'payload'
            and mend._snake_case(p.name) !~ '(^|_)(subject|title|body|content|html|prompt|name|url|path|query)$'
            or p.role = 'remark' and p.path = '{}' and p.like_errors > 0
            -- With no failure to go by, a column that is left empty until there is something to report will do.
            or failed_rows = '[]' and mend._snake_case(p.name) ~ '(^|_)(message|reason|result)$' and exists (
                select from mend._columns_of(relation) c where c.name = p.name and c.is_nullable)
        order by p.filled > 0 desc, p.is_named desc, p.role is not distinct from 'traceback', p.filled desc,
            p.name is not distinct from columns ->> 'error' desc, p.like_errors desc, p.name, p.path
        limit 1
    );
end;
$$;

-- A pattern for the words that most error messages have and little other text does.
create or replace function mend._error_words() returns text
language sql immutable as $$
    select 'error|exception|fail|timeout|timed out|refused|denied|unavailable|unable to|cannot|could not|invalid'
        || '|not found|unauthorized|forbidden|exceeded|too many|traceback|panic|econn'
        || '|(http|status|code).{0,3}[45][0-9]{2}';
$$;
