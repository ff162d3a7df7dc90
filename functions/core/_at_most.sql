create or replace function mend._at_most(what text, size bigint, most bigint) returns void
language plpgsql immutable as $$
begin
    if size > most then
        raise exception '% is %, past the limit of %', what, size, most
            using errcode = 'MN004', hint = 'Send less at a time, or store the data elsewhere and refer to it.';
    end if;
end;
$$;
