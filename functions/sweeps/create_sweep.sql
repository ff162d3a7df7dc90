create or replace function mend.create_sweep(
    queue text,
    source regclass,
    key_column text default null,
    cooldown interval default null,
    max_attempts integer default null,
    attempted_at_column text default null,
    version_column text default null,
    order_column text default null,
    org_column text default null,
    run_as text default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql as $$
declare
    resets constant text[] := array(select mend._fold(f) from unnest(reset) f);
    policy_resets constant text[] := array(
        select replace(f, 'cooldown', 'delay') from unnest(resets) f where f in ('cooldown', 'max_attempts'));
    s constant mend._source := mend._amend_source(mend._source_of(queue, org, site), source, jsonb_build_object(
        'key_column', key_column,
        'attempted_at_column', attempted_at_column,
        'version_column', version_column,
        'order_column', order_column,
        'org_column', org_column
    ), array_remove(array_remove(resets, 'cooldown'), 'max_attempts'));
begin
    perform mend._require(
        mend._is_time(source, a.attname) and pg_column_is_updatable(source, a.attnum, true),
        'attempted_at_column', a.attname::text, 'a timestamp column that can be updated')
    from pg_catalog.pg_attribute a
    where a.attrelid = source and a.attname = s.attempted_at_column;

    perform mend._save_source(queue, 'sweep', s, run_as, reason);
    begin
        perform mend._read_items(s, null, null, 0), mend._by_key(s, null, '{}', whole_row => false);
    exception when undefined_function or undefined_object then
        perform mend._require(
            false, 'columns', concat_ws(', ', s.key_column, s.order_column), 'of plain types that can be sorted');
    end;

    if num_nonnulls(cooldown, max_attempts) > 0 or policy_resets <> '{}' then
        perform mend.set_policy(
            queue, delay => mend._span(cooldown, 'cooldown'), max_attempts => max_attempts,
            reset => policy_resets, reason => reason);
    end if;
end;
$$;

comment on function mend.create_sweep is
'Makes a queue of the rows of a view or table, all of which need work. A row that fails waits `cooldown` '
'(12 hours), up to `max_attempts` (5); these are the queue''s policy. A changed `version_column` makes a '
'row eligible afresh. `attempted_at_column` is honoured, and stamped at hand-out. Rows go out by '
'`order_column`, then by key (`id`). With `org_column`, each run names an org and gets only its rows. '
'Role: admin.';
