-- What joins rows of the table, `r`, to the tasks asked about, `d`, whose ids, keys and orgs are $1, $2 and $3:
-- the columns that `r` must select, and the FROM clause.
--
-- Keys are compared in their own types. The join is a full one because that cannot be planned as a nested loop.
create or replace function mend._row_join(t mend._table, out columns text, out joined text)
language sql stable as $$
    select
        string_agg(format('%s as k%s', p.part, p.n), ', ') || format(', %s as org', t.org),
        'unnest($1, $2, $3) d (id, key, org) full join r on ' || string_agg(
            format(
                'r.k%s = (%s)::%s', p.n,
                case when cardinality(t.key_parts) = 1 then 'd.key' else 'd.key::jsonb ->> ' || p.n - 1 end, p.type
            ),
            ' and '
        ) || case
            when t.is_unique or (t.watch).org_from is null then ''
            else $sql$ and coalesce(r.org, '') = coalesce(d.org, '')$sql$
        end
    from unnest(t.key_parts, t.key_types) with ordinality as p (part, type, n);
$$;
