-- The statuses that a column holds or allows, as it spells them, and what each means if it is a common word:
-- `failed`, `dead`, `waiting`, `running`, `done` or `cancelled`. `is_listed` says that its type or a CHECK names it.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._statuses_in(relation regclass, column_name text)
returns table (spelling text, meaning text, is_default boolean, is_listed boolean)
language plpgsql stable as $$
declare
    a pg_catalog.pg_attribute;
    listed text[];
    held text[];
    by_default text;
begin
    select * into strict a from pg_catalog.pg_attribute s where s.attrelid = relation and s.attname = column_name;
    listed := array(
        select e.enumlabel::text
        from pg_catalog.pg_type t join pg_catalog.pg_enum e on e.enumtypid in (t.oid, t.typbasetype)
        where t.oid = a.atttypid);
    if listed = '{}' then
        listed := array(
            select string_to_table(btrim(m[1], '{}'), ',')
            from pg_catalog.pg_constraint c
            cross join pg_get_expr(c.conbin, c.conrelid) as rule
            cross join regexp_matches(rule, '''((?:[^'']|'''')*)''', 'g') m
            where c.contype = 'c' and rule ~ ' = '
                and (c.conrelid = relation and c.conkey = array[a.attnum] or c.contypid = a.atttypid));
        -- A regclass prints itself quoted.
        perform 'pragma:disable:security_warnings';
        execute format(
            'select array(select distinct %1$I::text collate "C" from %2$s where octet_length(%1$I) <= 40 limit 1000)',
            column_name, relation)
        into held;
    end if;
    select substring(pg_get_expr(d.adbin, d.adrelid) from '^''([^'']*)''::') into by_default
    from pg_catalog.pg_attrdef d where (d.adrelid, d.adnum) = (relation, a.attnum);

    return query
    select s.word, k.means, s.word is not distinct from by_default, s.word = any (listed)
    from (select distinct unnest(listed || held || by_default)) s (word)
    left join (
        values
        ('failed', 'failed failure fail error errored timedout timeout crashed'),
        ('dead', 'dead deadletter deadlettered discarded exhausted gaveup givenup permanentlyfailed failedpermanently'),
        ('waiting', 'pending queued enqueued new ready waiting todo available created unsent unprocessed'),
        ('running', 'running processing inprogress active started working executing sending locked claimed '
            'retry retrying scheduled'),
        ('done', 'done completed complete succeeded success successful finished processed sent delivered published ok'),
        ('cancelled', 'cancelled canceled aborted skipped')
    ) k (means, words) on translate(lower(s.word collate "C"), '_- ', '') = any (string_to_array(k.words, ' '))
    where s.word is not null
    order by s.word collate "C";
end;
$$;
