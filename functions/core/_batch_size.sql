create or replace function mend._batch_size(size integer, argument text) returns integer
language plpgsql stable as $$
begin
    if size is null or size not between 0 and 10000 then
        perform mend._at_most(argument, size, 10000);
        perform mend._require(false, argument, size, 'from 0 to 10000');
    end if;
    return size;
end;
$$;
