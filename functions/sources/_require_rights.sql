-- Whoever registers a source must be able to read what it names, since pg_mend copies that into tasks.
create or replace function mend._require_rights(s mend._source) returns void
language plpgsql stable as $$
declare
    relation constant regclass := mend._relation(s);
    missing text;
begin
    select format('SELECT on column %I', f.value) into missing
    from jsonb_each_text(to_jsonb(s)) f
    where f.key like e'%\\_column' and not has_column_privilege(mend._caller(), relation, f.value, 'select');
    if s.capture and not has_table_privilege(mend._caller(), relation, 'trigger') then
        missing := 'TRIGGER';
    end if;

    if missing is not null then
        raise exception 'permission denied for %: it takes %', relation, missing
            using errcode = '42501', hint = 'Ask its owner for that, or have them register it.';
    end if;
end;
$$;
