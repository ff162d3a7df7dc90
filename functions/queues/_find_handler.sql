-- The qualified name of a function that takes (jsonb) or (jsonb, jsonb), found on the caller's path.
create or replace function mend._find_handler(handler text) returns text
language plpgsql stable as $$
declare
    bare constant text := regexp_replace(handler, e'\\s*\\([^"]*\\)\\s*$', '');
    qualified text;
begin
    if handler is null then
        return null;
    end if;

    begin
        select format('%s.%I', p.pronamespace::regnamespace, p.proname) into qualified
        from pg_catalog.pg_proc p
        where p.oid = coalesce(to_regprocedure(bare || '(jsonb, jsonb)'), to_regprocedure(bare || '(jsonb)'))
            and p.prokind = 'f' and not p.proretset;
    exception when invalid_name or syntax_error or invalid_text_representation or feature_not_supported then
        qualified := null;
    end;
    perform mend._require(
        qualified is not null, 'handler', handler, 'a function of (payload jsonb) or (payload jsonb, task jsonb)');
    return qualified;
end;
$$;
