-- Sets attempted_at on the rows of items just handed out, and returns an object from each key to its row.
-- A row that is locked goes without: its task carries the cooldown anyway, and waiting would hold up
-- every run of the sweep.
-- Not for gateways: it writes to the table that it is given.
create or replace function mend._stamp(s mend._source, for_org text, keys text[]) returns jsonb
language plpgsql as $$
declare
    relation constant regclass := mend._relation(s);
    -- A view that is written through a trigger may have no rows to lock.
    can_lock constant boolean := (
        select pg_column_is_updatable(relation, a.attnum, false) from pg_catalog.pg_attribute a
        where a.attrelid = relation and a.attname = s.attempted_at_column);
    stamped jsonb;
begin
    -- Each piece of SQL comes quoted from the function that makes it.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        with stamped as (
            update %1$s r set %2$I = $2
            where %3$I = any (array(select %3$I from %1$s r where %4$s %5$s)) and %6$s
            returning %7$s as key, to_jsonb(r.*) as source_row
        )
        select coalesce(jsonb_object_agg(key, source_row), '{}') from stamped
        $sql$,
        relation, s.attempted_at_column, s.key_column, mend._among(s, for_org),
        case when can_lock then 'for no key update skip locked' end, mend._in_org(s, for_org),
        mend._as_text(s, s.key_column))
    into stamped using keys, mend.now();
    return stamped;
end;
$$;
