create or replace function mend._check_documents(documents jsonb[], argument text) returns void
language plpgsql stable as $$
begin
    perform mend._document(d, argument) from unnest(documents) d where mend._may_be_large(d);
end;
$$;
