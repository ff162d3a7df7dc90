create or replace function mend._has_old_snapshot() returns boolean
language plpgsql stable as $$
begin
    return exists (
            select from pg_stat_get_activity(null) a
            where greatest(age(a.backend_xmin), age(a.backend_xid)) > 1000
        )
        or exists (select from pg_get_replication_slots() s where age(s.xmin) > 1000)
        or exists (select from pg_prepared_xact() p where age(p.transaction) > 1000);
end;
$$;
