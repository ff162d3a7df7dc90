-- Notes a failed row as a sighting, which cannot fail or wait, and then tries to do at once what the next poll would.
-- The failures of one statement are taken in together. Whatever has become of the queue or the columns, the
-- application's write goes through.
-- Not for gateways: it reads the columns that its arguments lead to.
create or replace function mend._capture_row(
    queue bigint, fired_on regclass, old anyelement, new anyelement, is_last boolean
)
returns void
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set bytea_output = 'hex' set extra_float_digits = 1
set datestyle = 'ISO' set intervalstyle = 'postgres' set timezone = 'UTC' as $$
declare
    quiet integer := coalesce(nullif(current_setting('mend.quiet_rows_' || queue, true), ''), '0')::integer;
    first_sighting bigint := nullif(current_setting('mend.first_sighting_' || queue, true), '')::bigint;
    s mend._source;
    q mend._queue;
    captured mend._row[];
    r mend._row;
    has_failed boolean;
    said mend._details;
    id bigint;
begin
    select * into s from mend._source x where x.queue_id = queue and x.capture;
    if not found or not (
        coalesce(mend._relation(s), s.last_oid) in (
            select fired_on union all select pg_partition_ancestors(fired_on))
    ) then
        return;
    end if;

    perform 'pragma:disable:security_warnings';
    execute format('select array[%s, %s]', mend._row_reader(s, fired_on, '($1)'), mend._row_reader(s, fired_on, '($2)'))
    into captured using new, old;
    r := captured[1];
    if r.key is null or r.status is null then
        raise warning 'pg_mend cannot follow a row of %: its key or status is missing', fired_on
            using hint = 'See mend.health().';
        return;
    end if;
    q := mend._as_row(mend._queue_by_id(queue), r);
    has_failed := mend._fold(r.status) = any (lower(s.failed_statuses::text)::text[]);

    -- A breaker must hear of successes and failures in the order of their rows.
    if quiet > 32 or (first_sighting is not null and not has_failed) then
        perform mend._short_cut(q, s, skipped => quiet - 32, first_sighting => first_sighting);
        first_sighting := null;
        quiet := 0;
    end if;

    if has_failed then
        quiet := 0;
        if (mend._fold((captured[2]).status) = any (lower(s.failed_statuses::text)::text[])) is not true then
            said.message := mend._clean_message(r.message);
            said.title := left(r.title, 1000);
            said.owner := left(r.owner, 200);
            insert into mend._sighting (queue_id, org, site, key, origin, xact, since, details)
            values (queue, q.org, q.site, r.key, 'capture', pg_current_xact_id(), mend.now(), said)
            returning sighting_id into id;
            first_sighting := coalesce(first_sighting, id);
        end if;
    elsif mend._fold(r.status) is distinct from mend._fold((captured[2]).status)
        and mend._fold(r.status) = any (lower(s.done_statuses::text)::text[])
    then
        quiet := case when mend._short_cut(q, s, done_key => r.key) then 0 else quiet + 1 end;
    end if;

    if is_last and first_sighting is not null then
        perform mend._short_cut(q, s, first_sighting => first_sighting);
    end if;
    perform
        set_config('mend.quiet_rows_' || queue, case when is_last then '' else quiet::text end, true),
        set_config('mend.first_sighting_' || queue, case when is_last then '' else concat(first_sighting) end, true);
end;
$$;
