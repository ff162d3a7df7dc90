create or replace function mend._check_privileges()
returns table (name text, problem text, advice text, all_is_well text)
language sql as $$
    select
        'privileges',
        string_agg(
            format(
                '%s %s %s%s', f.grantee, case when f.is_stray then 'should not have' else 'lacks' end,
                array_to_string(f.privileges[1:3], ', '),
                ' and ' || nullif(greatest(cardinality(f.privileges) - 3, 0), 0) || ' more'),
            '; ' order by f.is_stray desc, f.grantee),
        'Call mend.repair_privileges().',
        'Each role has the privileges that its access needs, and none that it should not have.'
    from (
        select p.is_stray, p.grantee, array_agg(p.privilege order by p.privilege) as privileges
        from mend._privilege_faults(null) as p
        group by p.is_stray, p.grantee
    ) as f;
$$;
