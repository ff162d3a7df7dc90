-- For each argument of a watch that is SQL, a statement that uses it as a poll will.
--
-- An expression stands once in brackets and once in a CASE, which only a whole expression survives.
create or replace function mend._statements_of(relation regclass, w mend._watch)
returns table (argument text, given text, statement text)
language sql stable as $$
    select
        f.key, f.value,
        case
            when f.key = 'retry_set' then format(e'update %s set %s\nwhere false', relation, f.value)
            when f.key = 'retry_function' then format('select %s(null::text) where false', f.value)
            when f.key = 'retry_query' then replace(f.value, '{rows}', format('(select * from %s)', relation))
            else format(
                e'select from %1$s where (%2$s\n)%3$s and case when true then %2$s\nend is null', relation, f.value,
                case split_part(f.key, '_', -1) when 'since' then ' < now()' when 'from' then '::text is null' end
            )
        end
    from jsonb_each_text(to_jsonb(w)) as f
    where f.value is not null and f.key <> 'deleted_from'
        and (f.key ~ '_(when|from|since)$' or (starts_with(f.key, 'retry_') and w.retry))
        and (f.key <> 'key_from' or mend._key_columns(relation, f.value) is null);
$$;
