-- A snapshot that is older than the upgrade which made the side tables finds them empty, and must not believe that.
create or replace function mend._require_recent_snapshot() returns void
language plpgsql stable as $$
begin
    if current_setting('transaction_isolation') in ('repeatable read', 'serializable') then
        if not exists (select from pg_catalog.pg_class c where c.oid = 'mend._task_key'::regclass) then
            raise serialization_failure using message = 'pg_mend was upgraded after this transaction began';
        end if;
    end if;
end;
$$;
